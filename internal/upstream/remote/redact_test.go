package remote

import (
	"sync/atomic"
	"testing"

	"sluice/internal/profile"
)

func TestRedactHidesEachCredentialAndNothingElse(t *testing.T) {
	t.Parallel()
	how := &profile.Launch{
		Secrets: profile.Secrets{"IN_URL": "stored/value+1", "PIN": "1234"},
		Named:   []profile.Var{{Name: "WIKI_TOKEN", Value: "from-variable"}},
		Remote: &profile.Endpoint{Headers: []profile.Var{
			{Name: "x-api-key", Value: "123456789"}, {Name: "X-Auth", Value: "Key written-out"}, {Name: "X-Team", Value: "engineering"},
		}},
	}
	var authorization atomic.Pointer[string]
	authorization.Store(new("Bearer 123456789-longer"))
	r := redactor{credentialsOf(how), &authorization}
	for text, want := range map[string]string{
		`{"message" : "bad from-variable, written-out"}`:              `{"message" : "bad ***, ***"}`,
		`{"data": ["stored\/value\u002b1", "?k=stored%2Fvalue%2B1"]}`: `{"data": ["***", "?k=***"]}`,
		`{"code":123456789,"123456789":"123456789-longer"}`:           `{"code":123456789,"***":"***"}`,
		`{"message": "engineering\u0020 1234", "n": 1.0}`:             `{"message": "engineering\u0020 1234", "n": 1.0}`,
	} {
		expectEqual(t, text, string(r.redact([]byte(text))), want)
	}
}
