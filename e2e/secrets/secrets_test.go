package secrets

import (
	"os"
	"slices"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

const (
	storeFile = "~/.local/state/sluice/.secrets/store.json"
	usesToken = `f: {env: {TOKEN: "${secret:api-token}"}}`
)

func set(e *harness.Env, name, value string) harness.Result {
	return e.WithStdin(value).Run("secret", "set", name)
}

func expectExit(t *testing.T, r harness.Result, code int, words ...string) {
	t.Helper()
	if r.Code != code || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(r.Stdout+r.Stderr, word) }) {
		t.Fatalf("want exit %d and %q, got %v", code, words, r)
	}
}

func expectToken(t *testing.T, e *harness.Env, want string) {
	t.Helper()
	if got := e.Run("call", "f", "env", "name=TOKEN").Outcome(); got.Text != want {
		t.Fatalf("want %q, got %v", want, got)
	}
}

// expectNowhere looks in every file of the home directory.
func expectNowhere(t *testing.T, e *harness.Env, value string) {
	t.Helper()
	for _, path := range e.Find("*") {
		if !strings.HasPrefix(path, e.Home) {
			continue
		}
		if data, _ := os.ReadFile(path); strings.Contains(string(data), value) {
			t.Errorf("%s holds %s", path, value)
		}
	}
}

func TestSetListAndRemove(t *testing.T) {
	e := harness.Configured(t, usesToken)
	expectExit(t, e.Run("call", "f", "pid"), 1, "secret api-token is not set", "sluice secret set api-token")
	expectExit(t, e.Run("serve", "--check"), 2, "secret api-token is not set")
	expectExit(t, e.Run("doctor"), 1, "secret api-token is not set")
	expectExit(t, e.WithStdin("x").Run("secret", "set", "api-token", "--dry-run"), 0, "would add api-token")
	expectExit(t, e.Run("secret", "list", "--json"), 0, `"secrets":[]`, `"missing":["api-token"]`)

	expectExit(t, set(e, "api-token", "one\n"), 0, "added api-token", "unencrypted", e.Path(storeFile))
	if info, err := os.Stat(e.Path(storeFile)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the store is %v, %v", info, err)
	}
	long := strings.Repeat("k", 60_000)
	for input, want := range map[string]string{"two\n\n": "two\n", "\uFEFFthree\r\n": "three", " a\nb ": " a\nb ", long: long, "${secret:api-token}${HOME}": "${secret:api-token}${HOME}"} {
		if r := set(e, "api-token", input); r.Stdout != "replaced api-token\n" || strings.Contains(r.Stderr, "unencrypted") {
			t.Fatal(r)
		}
		expectToken(t, e, want)
	}
	expectExit(t, e.Run("serve", "--check"), 0)
	expectExit(t, e.Run("secret", "list", "--json"), 0, `"name":"api-token"`, `"upstreams":["f"]`, `"protection":"file"`)
	expectExit(t, e.Run("secret", "remove", "api-token", "--dry-run"), 0, "would remove api-token")
	expectExit(t, e.Run("secret", "remove", "api-token"), 0, "removed api-token", "calls to f fail")
	expectExit(t, e.Run("call", "f", "pid"), 1, "secret api-token is not set")
	e.AwaitServers()
	expectExit(t, e.Run("secret", "remove", "api-token"), 2, "no secret api-token")
}

func TestBadInputChangesNothingAndIsNotEchoed(t *testing.T) {
	e := harness.Configured(t, usesToken)
	for want, r := range map[string]harness.Result{
		"never taken from an argument": e.Run("secret", "set", "A", "hunter2"),
		"type or pipe":                 e.Run("secret", "set", "A=hunter2"),
		"a secret's name":              set(e, "hunter2/x", "v"),
		"empty":                        set(e, "A", "\n"),
		"NUL":                          set(e, "A", "hunter2\x00"),
		"longer than 64 KiB":           set(e, "A", strings.Repeat("hunter2", 10_000)),
		"the commands are":             e.Run("secret", "get", "A"),
	} {
		if expectExit(t, r, 2, want); strings.Contains(r.Stderr, "hunter2") {
			t.Errorf("it was echoed: %v", r)
		}
	}
	if found := e.Find("store.json"); found != nil {
		t.Errorf("it made %s", found)
	}
}

func TestANewValueReachesEveryFrontAtItsNextCall(t *testing.T) {
	e := harness.Serving(t, usesToken+"\n"+`s: {env: {TOKEN: "Bearer ${secret:api-token}"}, `+harness.SharedFields+`}`+"\n"+`other: {env: {TOKEN: "${secret:other}"}}`)
	set(e, "api-token", "first")
	set(e, "other", "constant")
	var callers []*harness.Caller
	for _, way := range harness.Ways {
		callers = append(callers, e.Via(way, way.String()))
	}
	bystander := callers[0].Text("other__pid", "")
	for _, value := range []string{"first", "second"} {
		set(e, "api-token", value)
		running := []string{bystander}
		for _, c := range callers {
			if private, shared := c.Text("f__env", `{"name":"TOKEN"}`), c.Text("s__env", `{"name":"TOKEN"}`); private != value || shared != "Bearer "+value {
				t.Errorf("%v got %q and %q, want %q", c.Way, private, shared, value)
			}
			running = append(running, c.Text("f__pid", ""), c.Text("s__pid", ""))
		}
		slices.Sort(running)
		e.AwaitServers(slices.Compact(running)...) // none keeps the old value
	}
}

func TestACallInFlightOutlivesARotation(t *testing.T) {
	e := harness.Configured(t, `f: {args: [{{ledger}}], env: {TOKEN: "${secret:api-token}"}}`)
	set(e, "api-token", "first")
	c := e.Connect(harness.Options{}, "f")
	arguments, open := e.Gate("gate")
	slow := c.StartCall("wait", arguments)
	e.AwaitCalls("wait", 1)
	set(e, "api-token", "second")
	got := c.Text("env", `{"name":"TOKEN"}`)
	open()
	if reply := slow.Wait(); got != "second" || !reply.OK() {
		t.Errorf("got %q and %v", got, reply)
	}
}

func TestACallersTextNeverBecomesAReference(t *testing.T) {
	const text = "${secret:api-token}"
	e := harness.Configured(t, `f: {env: {TOKEN: "${secret:api-token}", NAMED: "${GIVEN}"}, pass_env: ["*"], pass_args: true}`)
	set(e, "api-token", "stored")
	c := e.WithEnv("GIVEN="+text, "TOKEN=mine", "secret:api-token=mine").Connect(harness.Options{}, "f", "--", "-say", text)
	who := c.WhoAmI()
	got := []string{who.Env["TOKEN"], who.Env["NAMED"], who.Env["GIVEN"], who.Argv[1], c.Text("echo", `{"text":"`+text+`"}`)}
	if !slices.Equal(got, []string{"stored", text, text, text, text}) {
		t.Errorf("got %q", got)
	}
}

func TestASecretIsMaskedEvenAsPartOfAVariable(t *testing.T) {
	const value = "hunter2-hunter2"
	e := harness.Configured(t, `f: {env: {TOKEN: "Bearer ${secret:api-token}"}}`, "payload_log: false")
	set(e, "api-token", value)
	e.OK("call", "f", "stderr", "text=rejected "+value)
	harness.Eventually(t, "the log shows the line, masked", func() bool { return strings.Contains(e.OK("logs", "f"), "rejected ***") })
	e.OK("stop")
	expectNowhere(t, e, value)
}

func TestASecretStandsWhereAVariableDoes(t *testing.T) {
	e := harness.Configured(t, `f: {args: [-say, "{workspace}"], inputs: {workspace: {type: directory, required: true, allowed_roots: ["${secret:root}"]}}}`)
	e.MakeDirs("inside/a", "outside")
	set(e, "root", e.Path("inside"))
	expectExit(t, e.Run("call", "f", "pid", "--workspace", e.Path("inside/a")), 0)
	expectExit(t, e.Run("call", "f", "pid", "--workspace", e.Path("outside")), 2, "outside allowed_roots")

	e.Upstreams(`f: {args: ["${secret:root}"]}`)
	expectExit(t, e.Run("serve", "--check"), 2, "not expanded in arguments")
}

func TestShareTestsAServerWithItsSecrets(t *testing.T) {
	e := harness.Configured(t, `f: {env: {TOKEN: "${secret:api-token}"}, pass_env: [LANGUAGE]}`)
	set(e, "api-token", "the-value")
	expectExit(t, e.Run("share", "f", "--yes"), 0)
	expectToken(t, e, "the-value")
}
