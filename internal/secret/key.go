package secret

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/zalando/go-keyring"
)

const (
	// keychainPatience is how long a caller waits for the keychain.
	keychainPatience = 5 * time.Second
	// requestLife is how long a request goes on after that, in case the user is answering a dialog.
	requestLife = time.Minute
	// service is the name under which the keychain shows Sluice's keys.
	service = "sluice"
	keySize = 32
)

var (
	errNoKeychain = errors.New("the system's keychain cannot be reached; log in to your desktop, then run `sluice stop` there and try again")
	errLocked     = errors.New("the system's keychain is locked; unlock it " + unlockHint + ", and try again")
	errSilent     = errors.New("the system's keychain does not answer, and may be locked; unlock it " + unlockHint + ", and try again")
	errKeyLost    = errors.New("the system's keychain no longer has the key to Sluice's secrets; " +
		"restore it, or run `sluice secret remove` for each secret and then set them again")
)

// keyLocation says where a store's key is.
type keyLocation struct {
	// Account is random, so that the stores of two state directories never overwrite each other's key.
	Account string `json:"account"`
	// Bus is the D-Bus address at which a writer last found the keychain, for processes whose environment names none.
	Bus string `json:"bus,omitempty"`
}

// keychain is the system's keychain, or a test's.
type keychain interface {
	// fetch returns an account's password and the bus that it was found on. If initial is not empty, it stores that first.
	fetch(ctx context.Context, location keyLocation, initial string) (password, bus string, err error)
}

// exchange is the part of fetch that all systems share. It reads back what it
// stores, since a key that was not kept would lose every value.
func exchange(account, initial string) (password string, err error) {
	if initial != "" {
		err = keyring.Set(service, account, initial)
	}
	if err == nil {
		password, err = keyring.Get(service, account)
	}
	if errors.Is(err, keyring.ErrNotFound) {
		return "", errKeyLost
	}
	if err != nil {
		return "", fmt.Errorf("the system's keychain refused (%w), and may be locked; unlock it %s, and try again", err, unlockHint)
	}
	return password, nil
}

// keyCache asks the keychain once for all callers, and remembers a key for the life of the process.
type keyCache struct {
	keychain keychain
	patience time.Duration

	mu     sync.Mutex
	latest *keyRequest
}

type keyRequest struct {
	account string
	started time.Time
	done    chan struct{} // closed when the rest is set
	key     cipher.AEAD
	bus     string
	err     error
}

func (c *keyCache) get(location keyLocation) (cipher.AEAD, error) {
	r, err := c.await(location, "")
	if err != nil {
		return nil, err
	}
	return r.key, nil
}

// forWriting is get, but brings location up to date. If no value depends on the key, it makes one where there is none.
func (c *keyCache) forWriting(location *keyLocation, unused bool) (cipher.AEAD, error) {
	var r *keyRequest
	err := errKeyLost
	if location.Account != "" {
		r, err = c.await(*location, "")
	}
	if unused && errors.Is(err, errKeyLost) {
		key := make([]byte, keySize)
		rand.Read(key)
		r, err = c.await(keyLocation{"secrets-" + rand.Text(), location.Bus}, hex.EncodeToString(key))
	}
	if err != nil {
		return nil, err
	}
	*location = keyLocation{r.account, r.bus}
	return r.key, nil
}

// await counts its patience from the start of the request, so a keychain that hangs holds up only the first callers.
func (c *keyCache) await(location keyLocation, initial string) (*keyRequest, error) {
	c.mu.Lock()
	r := c.latest
	if r == nil || r.account != location.Account || r.spent() {
		r = &keyRequest{account: location.Account, started: time.Now(), done: make(chan struct{})}
		c.latest = r
		go r.run(c.keychain, location, initial)
	}
	c.mu.Unlock()
	if !r.finished() {
		select {
		case <-r.done:
		case <-time.After(time.Until(r.started.Add(c.patience))):
			return nil, errSilent
		}
	}
	return r, r.err
}

func (r *keyRequest) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// spent reports whether the request will give no key.
func (r *keyRequest) spent() bool {
	if r.finished() {
		return r.err != nil
	}
	return time.Since(r.started) > requestLife
}

func (r *keyRequest) run(from keychain, location keyLocation, initial string) {
	defer close(r.done)
	ctx, cancel := context.WithTimeout(context.Background(), requestLife)
	defer cancel()
	var password string
	if password, r.bus, r.err = from.fetch(ctx, location, initial); r.err == nil {
		r.key, r.err = parseKey(password)
	}
}

func parseKey(password string) (cipher.AEAD, error) {
	key, err := hex.DecodeString(password)
	if err != nil || len(key) != keySize {
		return nil, errKeyLost
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
