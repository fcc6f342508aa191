package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"sluice/internal/config"
	"sluice/internal/places"
)

// source finds the profile, without reading it.
func source(cmd *cobra.Command) (config.Source, error) {
	flag := cmd.Flag("config")
	if flag.Changed && flag.Value.String() == "" {
		return config.Source{}, usagef("--config is empty; give it the path of a profile")
	}
	return config.Locate(flag.Value.String(), program(), os.Getenv)
}

// program is the name under which this binary was run.
func program() string { return filepath.Base(os.Args[0]) }

// sourceOrBridge is source for a request that a bridge may carry. A sandbox can
// inherit a variable that names a profile which it cannot see.
func sourceOrBridge(cmd *cobra.Command) (config.Source, error) {
	src, err := source(cmd)
	if err != nil && places.BridgeDir() != "" && !cmd.Flag("config").Changed {
		return config.Source{}, nil
	}
	return src, err
}

// hostSource is source for a command that no bridge offers.
func hostSource(cmd *cobra.Command) (config.Source, error) {
	src, err := source(cmd)
	if err == nil && src.Embedded() && places.BridgeDir() != "" {
		err = errors.New("there is no profile here, and a bridge does not offer this; run it on the host, without SLUICE_BRIDGE_DIR")
	}
	return src, err
}

// loadProfile finds and reads the profile.
func loadProfile(cmd *cobra.Command) (*config.Profile, error) {
	src, err := hostSource(cmd)
	if err != nil {
		return nil, err
	}
	return config.Load(src)
}

// loadState returns where the profile's state is.
func loadState(cmd *cobra.Command) (places.State, error) {
	profile, err := loadProfile(cmd)
	if err != nil {
		return places.State{}, err
	}
	return places.StateFiles(profile)
}

// editableSource finds the profile, or the place for a new one.
func editableSource(cmd *cobra.Command) (config.Source, error) {
	src, err := hostSource(cmd)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return src, err
	}
	if src.Embedded() {
		path := config.DefaultPath(program(), os.Getenv)
		src = config.Source{Path: path, Real: path}
	}
	return src, nil
}
