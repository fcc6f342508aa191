package cli

import (
	"sluice/internal/profile"
	"sluice/internal/profile/paths"
	"sluice/internal/sys/privfile"
	"sluice/internal/upstream/catalog"
)

// dropCachedLists is for keys that lose or change their upstream. The lists were those of its
// account, and the next upstream with that key and URL would be shown them without a login.
func dropCachedLists(src profile.Source, keys ...string) {
	if len(keys) == 0 {
		return
	}
	p, err := profile.Load(src)
	if err != nil { // the command itself reports a faulty profile
		return
	}
	if state, err := paths.StateFiles(p); err == nil {
		cache := catalog.Open(state.Catalog, privfile.Key{}) // dropping hashes no name
		for _, key := range keys {
			cache.Drop(key)
		}
	}
}
