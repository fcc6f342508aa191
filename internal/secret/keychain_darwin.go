package secret

import "context"

const unlockHint = "with `security unlock-keychain`"

// systemKeychain is the user's default keychain, which needs no variable to be found.
type systemKeychain struct{}

func (systemKeychain) fetch(_ context.Context, location keyLocation, initial string) (password, bus string, err error) {
	password, err = exchange(location.Account, initial)
	return password, "", err
}
