package profile

import (
	"math"
	"net/netip"
	"slices"

	"sluice/internal/textedit"
)

func newProfile(src Source) *Profile {
	return &Profile{Source: src, Host: "127.0.0.1", Port: 8765, PayloadLog: true, MaxWorkers: 256}
}

func (d *decoder) profile(tree *textedit.Value) *Profile {
	root := value{Value: tree, d: d}
	if tree.Kind != textedit.Object {
		root.fail("a profile is a mapping with `name` and `upstreams`")
		return nil
	}
	// The fields of a later version would only add noise to this message.
	if v := root.field("version"); v.integer(1, math.MaxInt32) > FormatVersion {
		v.fail("this profile is of a later version than %d, which this sluice reads; upgrade sluice", FormatVersion)
		return nil
	}

	p := newProfile(d.src)
	section, example := d.src.section(), "upstreams: {docs: {command: docs-server}}"
	common := []string{"version", "defaults", "qualifiers", "bridges", "max_workers", "runtime_report_path"}
	if d.src.TOML() {
		example = `[targets.docs] with command = "docs-server"`
		root.only(append(common, section)...)
		p.Name, p.HTTP, p.PayloadLog = nameFromFile(d.src.file()), new(false), false
	} else {
		root.only(append(common, section, "name", "host", "port", "http", "allow_other_users", "payload_log", "runtime_log_path")...)
		p.Name = profileName(root)
		p.decodeListener(root)
		p.PayloadLog = root.field("payload_log").flag(p.PayloadLog)
		p.LogPath = root.field("runtime_log_path").filePath()
	}
	p.MaxWorkers = root.field("max_workers").integer(p.MaxWorkers, 65536)
	p.ReportPath = root.field("runtime_report_path").filePath()
	p.Bridges = bridges(root.field("bridges"))

	upstreams := root.field(section)
	// A mapping that is written as empty is what removing the last upstream leaves.
	if !upstreams.set() {
		root.fail("`%s` is required, for example: %s", section, example)
	}
	p.Upstreams = d.upstreams(upstreams, root.field("defaults"), decodeQualifiers(root.field("qualifiers")))
	return p
}

func profileName(root value) string {
	v := root.field("name")
	if !v.set() {
		root.fail("`name` is required, for example: name: local")
		return ""
	}
	name := v.Text
	if !madeOf(name, lowercase+digits+"-") || len(name) > MaxNameLength {
		v.fail("must be 1 to %d lowercase letters, digits and hyphens", MaxNameLength)
	}
	return name
}

func (p *Profile) decodeListener(root value) {
	if host := root.field("host"); host.text() != "" {
		p.Host = host.text()
		if addr, err := netip.ParseAddr(p.Host); p.Host != "localhost" && (err != nil || !addr.IsLoopback() || addr.Zone() != "") {
			host.fail("must be localhost or a loopback address such as 127.0.0.1; sluice never listens beyond this machine")
		}
	}
	p.Port = root.field("port").integer(p.Port, 65535)
	if http := root.field("http"); http.set() {
		p.HTTP = new(http.flag(false))
	}
	p.AllowOtherUsers = root.field("allow_other_users").flag(false)
}

func bridges(list value) []string {
	var dirs []string
	seen := map[string]bool{}
	for _, item := range list.list() {
		dir := item.filePath()
		if dir == "" && item.Kind < textedit.Array {
			item.fail("an entry is empty")
		}
		if !seen[dir] {
			seen[dir] = true
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (d *decoder) upstreams(section, defaults value, qualifiers qualifierSet) []*Upstream {
	entries := section.entries()
	if defaults.set() {
		if len(entries) > maxExpandedBytes/expandedSize(defaults.Value) {
			defaults.fail("repeated for each upstream, these expand the profile past the limit of %d bytes", maxExpandedBytes)
			return nil
		}
		// The defaults are also checked alone, because every upstream may override a bad one.
		defaults.only(UpstreamFields(d.src)...)
		for _, name := range append([]string{"renamed_from"}, remoteFields...) {
			if v := defaults.field(name); v.set() {
				v.fail("belongs to one upstream, and cannot be a default")
			}
		}
		entry{own: defaults, defaults: value{d: d}}.fields("")
	}
	upstreams := slices.Grow([]*Upstream(nil), len(entries))
	for _, f := range entries {
		d.owner = &f.Name
		if err := d.src.ValidKey(f.Name); err != nil {
			d.fail(f.Key.Pos, section.path, "%v", err)
		}
		e := entry{own: section.child(f.Name, f.Value), defaults: defaults}
		upstreams = append(upstreams, e.upstream(f, qualifiers))
	}
	d.owner, d.entries = nil, entries
	d.blameIndentation()
	d.blameDefaults()
	return upstreams
}
