package pkgcmd_test

import (
	"fmt"
	"strings"
	"testing"

	"sluice/internal/pkgcmd"
)

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y @a/b":                           "npx|@a/b||1||[]|latest",
		"/usr/bin/npx --yes @a/b@1.2.3 -p x":    "npx|@a/b|1.2.3|1||[-p x]|exact",
		"npx b@latest":                          "npx|b|latest|0||[]|latest",
		"npx b@1.2.3-rc.1":                      "npx|b|1.2.3-rc.1|0||[]|exact",
		"npx b@1.2":                             "npx|b|1.2|0||[]|",
		"npx b@1.2.x":                           "npx|b|1.2.x|0||[]|",
		"npx b@^1.2.3":                          "npx|b|^1.2.3|0||[]|",
		"npx b@next":                            "npx|b|next|0||[]|",
		"npx --loglevel error -p b@1.0.0 run x": "npx|b|1.0.0|3|run|[x]|exact",
		"npx --package=b -- run":                "npx|b||0|run|[]|latest",
		"npm exec -- b --port 1":                "npm exec|b||2||[--port 1]|latest",
		"npm x b dir -y -- --port":              "npm exec|b||1||[dir --port]|latest",
		"pnpm dlx b@2.0.0 x":                    "pnpm dlx|b|2.0.0|1||[x]|exact",
		"bun x --bun b":                         "bunx|b||2||[]|latest",
		"uvx Mcp_Server.Time==2026.7.10 -v":     "uvx|mcp-server-time|2026.7.10|0||[-v]|exact",
		"uvx -p 3.12 b@latest":                  "uvx|b|latest|2||[]|latest",
		"uv tool run --from b>=1 run":           "uvx|b|>=1|3|run|[]|",
		"uvx b==1.*":                            "uvx|b|1.*|0||[]|",
	} {
		words := strings.Fields(line)
		c, ok := pkgcmd.Parse(words[0], words[1:])
		kind := ""
		if c.Exact() {
			kind = "exact"
		} else if c.Latest() {
			kind = "latest"
		}
		if got := fmt.Sprintf("%s|%s|%s|%d|%s|%v|%s", c.Launcher, c.Package, c.Version, c.SpecIndex, c.Bin, c.Args, kind); !ok || got != want {
			t.Errorf("%s: got %s (%v), want %s", line, got, ok, want)
		}
	}
}

func TestParseDeclinesWhatItDoesNotUnderstand(t *testing.T) {
	for _, line := range []string{
		"node b", "npm run b", "npm", "npx", "npx -y", "npx -p", "npx -p b", "npx --", "npx @", "npx @a", "npx @/b",
		"npx ./b", "npx .", "npx owner/b", "npx github:owner/b", "npx b.tgz", "npx b@npm:c@1.0.0", "npx b@file:../c", "npx b@..",
		"npx -c b", "npx --registry=http://127.0.0.1 b", "npx -p a -p b run", "npm exec b --registry x", "npm exec -p b run",
		"uvx --with c b", "uvx b[extra]", "uvx --from git+https://127.0.0.1/b b", "uvx b.whl",
	} {
		words := strings.Fields(line)
		if c, ok := pkgcmd.Parse(words[0], words[1:]); ok {
			t.Errorf("%s: got %+v", line, c)
		}
	}
}

func TestHold(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y b x b":                        "-y b@1.2.3 x b",
		"npx --registry=u -- b@^1 -y":         "--registry=u -- b@1.2.3 -y",
		"npm exec --package=b@next -- run":    "exec --package=b@1.2.3 -- run",
		"pnpm dlx b@latest":                   "dlx b@1.2.3",
		"bunx -p b run":                       "-p b@1.2.3 run",
		"uvx -p 3.12 B":                       "-p 3.12 B@1.2.3",
		"uv tool run --from=b>=1 run":         "tool run --from=b==1.2.3 run",
		"npx other":                           "",
		"npx -p b -p c run":                   "",
		"npx b@npm:other":                     "",
		"npx --userconfig=elsewhere/.npmrc b": "",
		"node b":                              "",
	} {
		words := strings.Fields(line)
		if got, _ := pkgcmd.Hold(words[0], words[1:], "b", "1.2.3"); strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	if got, ok := pkgcmd.Hold("npx", []string{"b"}, "b", "1.2"); ok {
		t.Errorf("a range is held: %q", got)
	}
}
