package cli

import (
	"errors"
	"fmt"
	"io/fs"

	"sluice/internal/manage"
	"sluice/internal/profile"
	"sluice/internal/profile/paths"
	"sluice/internal/sys/privfile"
	"sluice/internal/textedit"
)

// beginEdit takes the lock under which commands change files.
func beginEdit() (tx *textedit.Transaction, stateRoot string, err error) {
	if stateRoot, err = paths.StateRoot(); err == nil {
		tx, err = textedit.Begin(stateRoot)
	}
	return tx, stateRoot, err
}

// editProfile replaces the profile with what change makes of it, and returns
// where the old text is kept. A profile that does not exist is read as empty.
// A refusal by change exits 2.
func editProfile(src profile.Source, change func([]byte) ([]byte, error)) (backup string, err error) {
	tx, root, err := beginEdit()
	if err != nil {
		return "", err
	}
	defer tx.Close()

	old, err := profile.Read(src)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if privfile.ReadOnly(src.Path) {
		return "", usagef("%s is read-only; make it writable, or name another profile with --config", src.Path)
	}
	changed, err := change(old)
	if err != nil {
		return "", usagef("%v", err)
	}
	var writes []textedit.Write
	if len(old) > 0 {
		w, err := manage.Backup(root, src.Path, old)
		if err != nil {
			return "", err
		}
		backup, writes = w.Path, append(writes, w)
	}
	err = tx.Commit(append(writes, textedit.Write{Path: src.Path, Old: old, New: changed}))
	if conflict, ok := errors.AsType[*textedit.ChangedError](err); ok {
		return "", fmt.Errorf("%s changed while it was being edited; run the command again", conflict.Path)
	}
	return backup, err
}
