package profile

import (
	"errors"
	"strings"
	"testing"
)

func TestRemoteRefusals(t *testing.T) {
	const remote = top + "  a:\n    url: https://mcp.example.com/mcp\n"
	for _, r := range []refusal{
		{top + "  a: {url: ‸'ftp://example.com/'}\n", "http or https URL"},
		{top + "  a: {url: ‸'https://example.com/a b'}\n", "without spaces"},
		{top + "  a: {url: ‸'https://me:hunter2@example.com/'}\n", "user or password"},
		{top + "  a: {url: ‸'https://example.com/#x'}\n", "never sent"},
		{top + "  a: {url: ‸'https://${HOST}/mcp'}\n", "written out"},
		{top + "  a: {url: ‸'https://example.com${REST}'}\n", "written out"},
		{top + "  a: {url: ‸'${URL}'}\n", "written out"},
		{top + "  a: {url: ‸'http://example.com/', headers: {X-Key: k}}\n", "use https"},
		{top + "  a: {url: ‸'http://example.com/?key=${secret:K}'}\n", "use https"},
		{top + "  a: {url: ‸'http://localhost.example.com/', oauth: {scopes: [a]}}\n", "use https"},
		{top + "  a: {command: srv, headers: ‸{X-Key: k}}\n", "needs a `url`"},
		{remote + "    pass_env: ‸['*']\n", "gets no environment"},
		{remote + "    command: ‸srv\n", "remove one of the two"},
		{remote + "    headers: {‸'X-Key: hunter2': ''}\n", "one word"},
		{remote + "    headers: {mcp-session-id: ‸x}\n", "sets this header itself"},
		{remote + "    headers: {X-Key: a, x-key: ‸b}\n", "twice"},
		{remote + "    headers: {X-Key: ‸\"a\\r\\nHost: b\"}\n", "line break"},
		{remote + "    oauth: {client_secret: ‸hunter2}\n", "needs a `client_id`"},
		{remote + "    oauth: {client_metadata_url: ‸'http://example.com/c.json'}\n", "https URL with a path"},
		{remote + "    oauth: {scopes: ‸['read write']}\n", "one scope"},
		{remote + "    oauth: {‸scope: [read]}\n", "scopes"},
		{remote + "defaults: {headers: ‸{X-Key: k}}\n", "cannot be a default"},
	} {
		r.check(t, yamlSource)
		if _, err := Parse(yamlSource, []byte(strings.ReplaceAll(r.text, "‸", ""))); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error shows a credential: %v", err)
		}
	}
}

func TestARemoteUpstreamIgnoresTheDefaultsForProcesses(t *testing.T) {
	p := parse(t, yamlSource, top+"  a: {url: 'http://[::1]:9/mcp', headers: {X-Key: k}}\n"+
		"defaults: {transport: stdio, cwd: /, pass_env: ['*'], env: {A: '${UNSET}'}, read_only: true}\n")
	u := p.Upstreams[0]
	if u.Cwd != "" || u.PassCwd || u.PassEnv != nil || u.References() != nil || !u.Policy.ReadOnly || !u.Parallel {
		t.Errorf("%+v", u)
	}
}

func TestTheBrokerNeedsAHeadersVariableUnlessCallersBringIt(t *testing.T) {
	const remote = top + "  a:\n    url: https://example.com/\n    headers: {X-Key: '${KEY}'}\n"
	for fields, needed := range map[string]bool{"": true, "    pass_env: [KEY]\n": false} {
		if err := parse(t, yamlSource, remote+fields).CheckEnvironment(Context{}.LookupEnv); (err != nil) != needed {
			t.Errorf("with %q: %v", fields, err)
		}
	}
}

func TestReferencesStayTextInAURLAndAHeader(t *testing.T) {
	u := parse(t, yamlSource, top+"  a: {url: 'https://example.com/${P}/mcp?key=${secret:K}', headers: {X-Team: 'is ${T}'}}\n").Upstreams[0]
	start := func(dir, team string) (*Launch, error) {
		return u.Launch(&Context{Dir: dir, Env: []string{"P=../a?b", "T=" + team}}, Context{}, Secrets{"K": "a&b=c#"}, "")
	}
	l, err := start("/one", "red")
	must(t, err)
	equal(t, "URL", l.Remote.URL, "https://example.com/..%2Fa%3Fb/mcp?key=a%26b%3Dc%23")
	equal(t, "headers", l.Remote.Headers, []Var{{"X-Team", "is red"}})

	elsewhere, _ := start("/two", "red")
	other, _ := start("/one", "blue")
	if elsewhere.Identity != l.Identity || other.Identity == l.Identity {
		t.Error("the identity must follow the values that are sent, and not the directory")
	}
	if _, err := start("/one", "red\r\nHost: x"); err == nil || strings.Contains(err.Error(), "Host") {
		t.Errorf("a line break in a header gave: %v", err)
	}
	if _, err := u.Launch(nil, Context{}, nil, ""); !errors.As(err, new(*MissingVariableError)) {
		t.Errorf("an unset reference gave: %v", err)
	}
}
