package approval

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/e2e/harness"
	"sluice/e2e/harness/expect"
)

const formKey = "sluice-approval"

// retry returns the members with which a modern client answers one question.
func retry(state, key, answer string) string {
	return fmt.Sprintf(`"requestState":%q,"inputResponses":{%q:%s}`, state, key, answer)
}

// expectForm checks that a modern reply asks for approval, and returns its state.
func expectForm(t *testing.T, reply harness.Message) string {
	t.Helper()
	if reply.Get("result", "inputRequests", formKey, "method") != "elicitation/create" {
		t.Fatalf("this is not the form: %v", reply)
	}
	return reply.Get("result", "requestState")
}

func TestClientIsAskedOnEveryFrontAndOnlyAPlainYesAllows(t *testing.T) {
	e := harness.Serving(t, asking("ask"))
	for i, way := range harness.MCPWays {
		answers, asked := make(chan string, 1), make(chan harness.Message, 1)
		c := e.ViaWith(way, way.String(), harness.Options{Capabilities: forms, Answer: func(m harness.Message) string {
			asked <- m
			return <-answers
		}})
		answers <- yes
		expect.Is(t, c.MCP.Text("f__echo", `{"text":"\u0044ROP\u202e\u001b[2J\nx"}`), "DROP\u202e\x1b[2J\nx")
		form := <-asked
		expect.OutputContains(t, form.Get("params", "message"), `"echo" of f`, c.Agent, "rule 2 (be careful)", `"text": "DROP\u202e\u001b[2J\nx"`)
		expect.Is(t, form.Get("params", "requestedSchema", "required"), `["allow"]`)
		expect.Is(t, form.Get("params", "requestedSchema", "properties"), `{"allow":{"type":"boolean","title":"Allow this call","default":false}}`)

		audit := []string{"success 2 client_allowed"}
		for _, answer := range []string{
			decline, `{"action":"cancel"}`, `{"action":"accept"}`, `{"action":"accept","content":{}}`, `{"action":"accept","content":{"allow":false}}`,
			`{"action":"accept","content":{"allow":"true"}}`, `{"action":"decline","content":{"allow":true}}`,
		} {
			answers <- answer
			expect.Failure(t, c.MCP.Call("f__echo", `{"text":"hi"}`), "declined", "ask_host")
			<-asked
			audit = append(audit, "policy_denied 2 client_refused")
		}
		expect.Is(t, sent(e, "echo"), i+1)
		expectAudit(t, e, c.Agent, audit...)
	}
	for _, call := range e.Ledger("ledger").Calls("echo") {
		expect.OutputLacks(t, string(call.Raw), "requestState", "inputResponses")
	}
}

func TestFormIsNotTheHostsToAnswerAndIsWithdrawnWithItsCall(t *testing.T) {
	e := harness.Serving(t, asking("ask"))
	c := e.Connect(harness.Options{Capabilities: forms}, "f", "--agent", "a")
	call := c.StartCall("echo", "")
	form := c.Await("elicitation/create")
	expect.Is(t, len(listWaiting(t, e)), 0)
	expect.Exit(t, e.Run("approve", ""), 1, "no call with the id")
	c.Text("pid", "")
	call.Cancel()
	expect.Is(t, c.Await("notifications/cancelled").Get("params", "requestId"), form.Get("id"))
	c.Respond(form, yes)
	expectAudit(t, e, "a", "success 1", "cancelled 2 unanswered")
	c.Text("pid", "")
	expect.Is(t, sent(e, "echo"), 0)
}

func TestModernAnswerHoldsOnceAndForItsOwnCall(t *testing.T) {
	e := harness.Serving(t, asking("ask"))
	modern := harness.Options{Revision: harness.Modern, Capabilities: forms}
	for i, front := range harness.Fronts {
		c, other := e.Dial(front, "f", modern), e.Dial(front, "f", modern)
		const arguments = `{"text":"hi"}`
		// An answer that was never asked for counts for nothing.
		state := expectForm(t, c.Call("echo", arguments, `"inputResponses":{"`+formKey+`":`+yes+`}`))
		// A retry without the answer is asked again.
		state = expectForm(t, c.Call("echo", arguments, retry(state, "other", yes)))

		answer := retry(state, formKey, yes)
		expect.Failure(t, c.Call("echo", `{"text":"altered"}`, answer), "requestState")
		expect.Failure(t, c.Call("remember", arguments, answer), "requestState")
		expect.Failure(t, other.Call("echo", arguments, answer), "requestState")
		expect.Is(t, sent(e, "echo"), i)
		expect.Is(t, c.Call("echo", arguments, answer).Text(), "hi")
		expect.Failure(t, c.Call("echo", arguments, answer), "requestState")
		expect.Is(t, sent(e, "echo")+sent(e, "remember"), i+1)
	}
}

func TestServersOwnQuestionsNeedNoSecondApproval(t *testing.T) {
	e := harness.Serving(t, `
		legacy: {args: [-era, legacy], rules: [{action: ask}]}
		modern: {args: [-era, modern], rules: [{action: ask}]}`)
	for _, way := range harness.MCPWays {
		var approvals atomic.Int32
		c := e.ViaWith(way, way.String(), harness.Options{Capabilities: forms, Answer: func(m harness.Message) string {
			if !strings.HasPrefix(m.Get("params", "message"), "Sluice: ") {
				return harness.AnswerWith("kiwi")(m)
			}
			approvals.Add(1)
			return yes
		}})
		expect.OutputContains(t, c.MCP.Text("legacy__elicit", ""), "kiwi")
		expect.OutputContains(t, c.MCP.Text("modern__elicit", ""), "kiwi")
		expect.Is(t, approvals.Load(), 2)
		expectAudit(t, e, c.Agent, "success 1 client_allowed", "success 1 client_allowed")
	}
}

func TestOnlyTheExactRetryOfAServersRoundInheritsTheApproval(t *testing.T) {
	e := harness.Serving(t, asking("ask"))
	c := e.Connect(harness.Options{Revision: harness.Modern, Capabilities: forms}, "f", "--agent", "a")
	const arguments, name = `{"n":1.0}`, `{"action":"accept","content":{"name":"kiwi"}}`
	begin := func() (serverState string) {
		reply := c.Call("elicit", arguments, retry(expectForm(t, c.Call("elicit", arguments)), formKey, yes))
		expect.Is(t, reply.Get("result", "inputRequests", "question", "method"), "elicitation/create")
		return reply.Get("result", "requestState")
	}
	askedAgain := func(arguments, state string) {
		t.Helper()
		before := sent(e, "elicit")
		form := expectForm(t, c.Call("elicit", arguments, retry(state, "question", name)))
		expect.Failure(t, c.Call("elicit", arguments, retry(form, formKey, decline)), "declined")
		expect.Is(t, sent(e, "elicit"), before)
	}
	const allowed, refused = "success 2 client_allowed", "policy_denied 2 client_refused"

	state := begin()
	askedAgain(`{"n":2}`, state)
	expect.OutputContains(t, c.Call("elicit", arguments, retry(state, "question", name)).Text(), "kiwi")
	askedAgain(arguments, state)
	askedAgain(`{"n":1.00000000000000000001}`, begin())
	askedAgain(arguments, begin()+"x")
	expectAudit(t, e, "a", refused, allowed, refused, refused, refused)

	// A reload between two rounds still wins, and the call has one line.
	state = begin()
	reload(e, asking("deny"))
	expect.Failure(t, c.Call("elicit", arguments, retry(state, "question", name)), "be careful")
	e.OK("stop")
	expectAudit(t, e, "a", refused, allowed, refused, refused, refused, "policy_denied 2 client_allowed")
}

func TestClientsYesDoesNotStandForTheHosts(t *testing.T) {
	e := harness.Serving(t, asking("ask"))
	c := e.Connect(harness.Options{Capabilities: forms}, "f", "--agent", "a")
	call := c.StartCall("echo", "")
	form := c.Await("elicitation/create")
	reload(e, asking("ask_host"))
	c.Respond(form, yes)
	e.OK("approve", "--deny", awaitWaiting(t, e, 1)[0].ID)
	expect.Failure(t, call.Wait(), "denied")
	expectAudit(t, e, "a", "policy_denied 2 host_refused")
}

func TestStopEndsTheCallsWhoseFormsAreOpen(t *testing.T) {
	e := harness.Serving(t, asking("ask"))
	var calls []*harness.Pending
	for _, way := range harness.MCPWays {
		c := e.ViaWith(way, way.String(), harness.Options{Capabilities: forms}).MCP
		if call := c.StartCall("f__echo", ""); way.Revision == harness.Modern {
			expectForm(t, call.Wait())
		} else {
			c.Await("elicitation/create")
			calls = append(calls, call)
		}
	}
	e.OK("stop")
	for _, call := range calls {
		expect.Failure(t, call.Wait(), "stopped while the call waited for approval")
	}
	for _, way := range harness.MCPWays {
		expectAudit(t, e, way.String(), "shutdown 2 unanswered")
	}
}

func TestSessionlessClientIsAskedByForm(t *testing.T) {
	e := harness.Serving(t, asking("ask", harness.SharedFields))
	c := e.HTTP("/mcp/f?agent=a", harness.Options{Revision: harness.Modern, Capabilities: forms})
	const hi = `{"text":"hi"}`
	first, second := expectForm(t, c.Call("echo", hi)), expectForm(t, c.Call("echo", hi))
	expect.Is(t, len(listWaiting(t, e)), 0)
	expect.Failure(t, c.Call("echo", hi, retry(second, formKey, decline)), "declined")
	expect.Is(t, c.Call("echo", hi, retry(first, formKey, yes)).Text(), "hi")
	expect.Is(t, sent(e, "echo"), 1)

	// The server's own question takes one more request, which the approval covers.
	state := c.Call("elicit", "", retry(expectForm(t, c.Call("elicit", "")), formKey, yes)).Get("result", "requestState")
	expect.OutputContains(t, c.Call("elicit", "", retry(state, "question", `{"action":"accept","content":{"name":"kiwi"}}`)).Text(), "kiwi")
	expectAudit(t, e, "a", "policy_denied 2 client_refused", "success 2 client_allowed", "success 2 client_allowed")

	expect.Failure(t, c.Call("echo", hi, retry(first, formKey, yes)), "requestState")
	expect.Failure(t, c.Call("echo", `{"text":"other"}`, retry(expectForm(t, c.Call("echo", hi)), formKey, yes)), "requestState")
	expect.Is(t, sent(e, "echo"), 1)
}
