package secret

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/godbus/dbus/v5"
)

const (
	unlockHint    = "in your desktop's password manager"
	busVariable   = "DBUS_SESSION_BUS_ADDRESS"
	secretService = "org.freedesktop.secrets"
)

// systemKeychain is the Secret Service, which GNOME Keyring, KWallet and KeePassXC provide.
type systemKeychain struct{}

// fetch looks at the lock first. On a locked collection the library opens a dialog and waits without end.
func (systemKeychain) fetch(ctx context.Context, location keyLocation, initial string) (password, bus string, err error) {
	for _, bus = range buses(location.Bus) {
		if err = checkUnlocked(ctx, bus); errors.Is(err, errNoKeychain) {
			continue
		}
		if err == nil {
			password, err = exchangeOn(ctx, bus, location.Account, initial)
		}
		return password, bus, err
	}
	return "", "", errNoKeychain
}

// buses returns the addresses to try. It guesses none, so a process with a scratch
// home and environment never finds the keychain of whoever is logged in.
func buses(recorded string) (addresses []string) {
	standard := ""
	if dir := os.Getenv("XDG_RUNTIME_DIR"); filepath.IsAbs(dir) {
		standard = "unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(dir, "bus"))
	}
	for _, list := range []string{os.Getenv(busVariable), standard, recorded} {
		for address := range strings.SplitSeq(list, ";") {
			if strings.HasPrefix(address, "unix:") { // the key crosses the bus unencrypted
				addresses = append(addresses, address)
			}
		}
	}
	return addresses
}

// checkUnlocked examines the collection that the library uses: "login" if there is one, and otherwise the default.
func checkUnlocked(ctx context.Context, bus string) error {
	conn, err := dbus.Connect(bus, dbus.WithContext(ctx))
	if err != nil {
		return errNoKeychain
	}
	defer conn.Close()
	for _, collection := range []dbus.ObjectPath{"/org/freedesktop/secrets/collection/login", "/org/freedesktop/secrets/aliases/default"} {
		var locked bool
		err := conn.Object(secretService, collection).StoreProperty("org.freedesktop.Secret.Collection.Locked", &locked)
		refusal, answered := errors.AsType[dbus.Error](err)
		switch {
		case err == nil && locked:
			return errLocked
		case err == nil:
			return nil
		case !answered || refusal.Name == "org.freedesktop.DBus.Error.NoReply":
			return errSilent
		}
	}
	return errNoKeychain
}

// sharedBus guards the one connection that the library has for the whole process.
var sharedBus sync.Mutex

func exchangeOn(ctx context.Context, bus, account, initial string) (password string, err error) {
	sharedBus.Lock()
	defer sharedBus.Unlock()
	conn, err := connectShared(bus)
	if err != nil {
		return "", fmt.Errorf("cannot connect to the system's keychain: %w; try again", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer func() {
		// The library panics if its connection ends during a dialog, which opens if the collection has just been locked.
		if recover() != nil {
			err = errLocked
		}
	}()
	return exchange(account, initial)
}

// connectShared opens the library's connection, whose address can be given only through the environment.
func connectShared(bus string) (*dbus.Conn, error) {
	if old, set := os.LookupEnv(busVariable); set {
		defer os.Setenv(busVariable, old)
	} else {
		defer os.Unsetenv(busVariable)
	}
	if err := os.Setenv(busVariable, bus); err != nil {
		return nil, err
	}
	return dbus.SessionBus()
}
