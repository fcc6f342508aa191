package broker_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const askingProfile = `
upstreams:
  a: {command: a, call_timeout_seconds: 5, rules: [{action: ask}]}
  b: {command: b, call_timeout_seconds: 5, rules: [{action: ask_host}]}
`

func TestNoAnswerInTenMinutesIsARefusal(t *testing.T) {
	for _, key := range []string{"a", "b"} {
		withBroker(t, askingProfile, func(f *fixture) {
			began := time.Now()
			reply := <-f.connect(key).call("pid")
			if waited := time.Since(began); waited != 10*time.Minute || !strings.Contains(string(reply.Error), "nobody answered") {
				f.Errorf("%s: after %v came %s", key, waited, reply.Bytes())
			}
			f.wantAudit("policy_denied policy")
		})
	}
}

func TestModernClientThatNeverComesBackIsRefusedOnce(t *testing.T) {
	withBroker(t, askingProfile, func(f *fixture) {
		form := f.open("a").result("tools/call", `{"name":"pid","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`+
			`"io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}`)
		if !strings.Contains(form, "input_required") {
			f.Fatalf("got %s", form)
		}
		f.wantAudit()
		time.Sleep(time.Hour)
		f.wantAudit("policy_denied policy")
	})
}

func TestLongWaitIsReportedAndIsNoPartOfTheCallTimeout(t *testing.T) {
	withBroker(t, askingProfile, func(f *fixture) {
		c := f.connect("b")
		pending := c.start("tools/call", `{"name":"pid","_meta":{"progressToken":1}}`)
		time.Sleep(9 * time.Minute)
		synctest.Wait()
		if n := len(c.got("notifications/progress")); n != 37 {
			f.Errorf("%d reminders came, want one at once and one every 15 seconds", n)
		}
		if _, err := f.broker.Approvals.Answer(f.broker.Approvals.List()[0].ID, true); err != nil {
			f.Fatal(err)
		}
		if reply := <-pending; reply.Error != nil {
			f.Errorf("got %s", reply.Error)
		}
		f.wantAudit("success")
	})
}
