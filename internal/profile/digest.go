package profile

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// digest is input for a hash. Every part carries its length, so that no two
// sequences of parts give the same bytes.
type digest []byte

func (d digest) count(n int) digest   { return binary.AppendVarint(d, int64(n)) }
func (d digest) text(s string) digest { return append(d.count(len(s)), s...) }
func (d digest) sum() [32]byte        { return sha256.Sum256(d) }

func (d digest) flag(on bool) digest {
	if on {
		return d.count(1)
	}
	return d.count(0)
}

func (d digest) list(items []string) digest {
	d = d.count(len(items))
	for _, item := range items {
		d = d.text(item)
	}
	return d
}

// set is list for items whose order means nothing.
func (d digest) set(items []string) digest {
	return d.list(slices.Compact(slices.Sorted(slices.Values(items))))
}

func (d digest) vars(vars []Var) digest {
	d = d.count(len(vars))
	for _, v := range vars {
		d = d.text(v.Name).text(v.Value)
	}
	return d
}

// ProcessDigest covers every field whose change must restart the upstream's
// workers and drop its catalog entry. Description, policy, root, timeouts,
// thresholds and path arguments apply to running workers, and are left out.
func (u *Upstream) ProcessDigest() [32]byte {
	d := digest(nil).text(u.Key).text(u.Command).list(u.Args).text(u.Cwd).vars(u.Env).
		set(u.PassEnv).flag(u.PassCwd).flag(u.PassArgs).
		flag(u.WSLWindows).text(string(u.Protocol)).flag(u.Parallel).
		flag(u.Input != nil).flag(u.Qualifier != nil)
	if u.Input != nil {
		d = d.list(u.Input.Sources).set(u.Input.AllowedRoots).count(u.Input.ArgIndex)
	}
	if u.Qualifier != nil {
		sum := u.Qualifier.Digest()
		d = append(d, sum[:]...)
	}
	if u.KeepLauncher { // only then, so that stored entries and verdicts keep their names
		d = d.text("launcher: keep")
	}
	if r := u.Remote; r != nil { // likewise
		d = d.list(r.texts()).vars(r.Headers).text(r.OAuth.ClientMetadataURL)
	}
	if u.Disabled { // likewise
		d = d.text("disabled")
	}
	return d.sum()
}

// Digest changes whenever a server has to be qualified again under q.
func (q *Qualifier) Digest() [32]byte {
	d := digest(nil).text(q.Name).set(q.Tools).text(q.Surface).count(len(q.Probes))
	for _, p := range q.Probes {
		d = d.text(p.Call).text(string(p.Arguments))
	}
	return d.sum()
}
