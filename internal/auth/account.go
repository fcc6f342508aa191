package auth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"sluice/internal/httpenv"
	"sluice/internal/secret"
	"sluice/internal/sys/privfile"
)

// The files of an account.
const (
	loginSuffix  = ".json"
	demandSuffix = ".demand"
	lockSuffix   = ".lock"
)

const (
	// lockPatience outlasts a holder that waits for a token endpoint, and then for the disk.
	lockPatience  = requestTimeout + storePatience + 5*time.Second
	lockPoll      = 10 * time.Millisecond
	storePatience = 10 * time.Second
	revokeTimeout = 10 * time.Second
)

// login is what is stored for an upstream. It is never changed in place.
type login struct {
	// URLDigest is that of the only URL for which the tokens may be used.
	URLDigest string `json:"url_digest"`
	// Zone is where the upstream was at the login, which bounds where Issuer's endpoints may be.
	Zone               zone   `json:"zone"`
	Resource           string `json:"resource"`
	Issuer             string `json:"issuer"`
	TokenEndpoint      string `json:"token_endpoint"`
	RevocationEndpoint string `json:"revocation_endpoint,omitempty"`
	Client             client `json:"client"`
	// Scopes are those that were asked for.
	Scopes []string `json:"scopes,omitempty"`
	// Tokens is zero once the authorization server has ended the login.
	Tokens tokens `json:"tokens,omitzero"`
}

type tokens struct {
	Access  string `json:"access"`
	Refresh string `json:"refresh,omitempty"`
	// Expires is zero if the server did not say. RefreshAt is shortly before it.
	Expires   time.Time `json:"expires,omitzero"`
	RefreshAt time.Time `json:"refresh_at,omitzero"`
}

// due reports whether to refresh before the next request. Without a refresh token, only the server can say that it is too late.
func (t tokens) due() bool {
	return t.Refresh != "" && !t.RefreshAt.IsZero() && time.Now().After(t.RefreshAt)
}

// account is the files of one upstream of one profile. Readers never wait, and writers hold the lock.
type account struct {
	key  string
	base string // the files' path, without the suffix
	file *secret.File
	// patience is how long writeRotated tries.
	patience time.Duration

	last atomic.Pointer[decodedLogin]
	// unsaved is the result of a refresh that could not be stored. The stored refresh token is spent, and must not be sent again.
	unsaved atomic.Pointer[unsavedLogin]
}

type decodedLogin struct {
	text  []byte
	login login
}

type unsavedLogin struct {
	replaces string // a refresh token
	login    login
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// read returns the login, which is zero if there is none. It usually costs one stat.
func (a *account) read() (login, error) { return a.decode(a.file.Read()) }

// reread is read for the holder of the lock.
func (a *account) reread() (login, error) { return a.decode(a.file.Reread()) }

func (a *account) decode(text []byte, err error) (login, error) {
	if err != nil {
		return login{}, fmt.Errorf("cannot read the login: %w", err)
	}
	last := a.last.Load()
	if last == nil || !bytes.Equal(last.text, text) {
		last = &decodedLogin{text: text}
		if json.Unmarshal(text, &last.login) != nil {
			last.login = login{}
		}
		a.last.Store(last)
	}
	return last.login, nil
}

func (a *account) write(l login) error {
	text, err := json.Marshal(l)
	if err == nil {
		err = a.file.Write(text)
	}
	if err != nil {
		return fmt.Errorf("cannot store the login: %w", err)
	}
	return nil
}

// writeRotated keeps trying for a while, and so keeps the lock, since the next process to get that would send the spent token.
func (a *account) writeRotated(l login) error {
	for deadline := time.Now().Add(a.patience); ; time.Sleep(5 * lockPoll) {
		if err := a.write(l); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// saveUnsaved is a last try, for a process that is about to end.
func (a *account) saveUnsaved() {
	pending := a.unsaved.Load()
	if pending == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if unlock, err := a.lock(ctx); err == nil {
		defer unlock()
		if now, _ := a.reread(); now.Tokens.Refresh == pending.replaces {
			_ = a.write(pending.login) // its callers have been told of the failure
		}
	}
}

// update replaces the login with what edit makes of it.
func (a *account) update(ctx context.Context, edit func(login) login) error {
	unlock, err := a.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	now, err := a.reread()
	if err != nil {
		return err
	}
	return a.write(edit(now))
}

func (a *account) exists() bool {
	_, loginErr := os.Lstat(a.base + loginSuffix)
	_, demandErr := os.Lstat(a.base + demandSuffix)
	return !privfile.Absent(loginErr) || !privfile.Absent(demandErr)
}

// lock excludes the other writers, in this process and in others. Its file is never
// removed, since two processes could then each lock a different one.
func (a *account) lock(ctx context.Context) (unlock func(), err error) {
	dir := filepath.Dir(a.base)
	if err := errors.Join(privfile.Dir(filepath.Dir(dir)), privfile.Dir(dir)); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(a.base + lockSuffix)
	if _, err := lock.TryLockContext(limited, lockPoll); err != nil {
		if limited.Err() != nil && ctx.Err() == nil {
			err = fmt.Errorf("another sluice process has held %s for %v; end it if it is suspended", lock.Path(), lockPatience)
		}
		return nil, err
	}
	return func() { _ = lock.Close() }, nil
}

// logout deletes before it revokes, so that no refresh can follow the revocation.
func (a *account) logout(ctx context.Context, network httpenv.Settings) (Outcome, error) {
	if !a.exists() {
		return Outcome{}, nil
	}
	unlock, err := a.lock(ctx)
	if err != nil {
		return Outcome{}, err
	}
	old, unreadable := a.reread()
	privfile.DropDrafts(a.file.Path)
	err = errors.Join(remove(a.file.Path), a.clearDemand())
	unlock()
	switch {
	case err != nil:
		return Outcome{}, err
	case unreadable != nil:
		return Outcome{true, unreadable}, nil //nolint:nilerr // the login is gone, and the error is only why it was not revoked
	case old.Tokens.Access == "":
		return Outcome{}, nil
	}
	return Outcome{true, revoke(ctx, network, old)}, nil
}

func remove(path string) error {
	if err := os.Remove(path); !privfile.Absent(err) {
		return err
	}
	return nil
}
