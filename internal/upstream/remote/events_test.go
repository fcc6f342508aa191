package remote

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"sluice/internal/protocol/jsonrpc"
)

// readEvents returns each event as NAME=DATA, or as the id that is found in it if it is too long.
func readEvents(in io.Reader, limit int) (events []string, at position) {
	r := newEventReader(in, &at, func(int) error { return nil })
	defer r.release()
	r.limit, r.skipLong = limit, true
	for {
		e, err := r.next()
		if long, ok := errors.AsType[*jsonrpc.TooLongError](err); ok {
			id, _ := jsonrpc.Salvage(long.Head, long.Tail)
			events = append(events, "too long "+string(id))
		} else if err != nil {
			return events, at
		} else {
			events = append(events, e.name+"="+string(e.data))
		}
	}
}

func TestEventReader(t *testing.T) {
	const limit = 64 << 10
	long := strings.Repeat("x", 3*limit)
	for name, c := range map[string]struct {
		stream string
		want   []string
		at     position
	}{
		"line feeds":         {"event: message\ndata: 1\n\ndata:2\n\n", []string{"=1", "=2"}, position{}},
		"CRLF":               {"data: a\r\ndata: b\r\n\r\ndata: c\r\n\r\n", []string{"=a\nb", "=c"}, position{}},
		"carriage returns":   {"data: a\rdata: b\r\rdata: c\r\r", []string{"=a\nb", "=c"}, position{}},
		"byte order mark":    {byteOrderMark + "data: 1\n\n", []string{"=1"}, position{}},
		"comments":           {": hi\n\n:\ndata: a\n: data: no\nother: x\ndata\ndata:  b: c\n\n", []string{"=a\n\n b: c"}, position{}},
		"a name is not kept": {"event: endpoint\ndata: /p\n\nevent: ping\n\ndata: 1\n\n", []string{"endpoint=/p", "=1"}, position{}},
		"priming":            {"id: 7\nretry: 500\ndata: \n\n", nil, position{"7", 500 * time.Millisecond, true}},
		"an id is kept":      {"id: 7\ndata: 1\n\ndata: 2\n\n", []string{"=1", "=2"}, position{lastID: "7"}},
		"an id is cleared":   {"id: 7\n\nid\n\n", nil, position{}},
		"bad fields":         {"id: 7\n\nid: a\x00b\nretry: -1\nretry: 1s\n\n", nil, position{lastID: "7"}},
		"endless retry":      {"retry: 4000000000\n\n", nil, position{"", longestRetry, true}},
		"cut short":          {"id: 1\ndata: {}\n\nid: 2\ndata: {\"a\":", []string{"={}"}, position{lastID: "1"}},
		"no last blank":      {"data: {}\n", []string{"={}"}, position{}},
		"no last ending":     {"data: {}", []string{"={}"}, position{}},
		"at the limit":       {"data: " + long[:limit] + "\n\n", []string{"=" + long[:limit]}, position{}},
		"past the limit":     {"data: " + long[:limit+1] + "\n\ndata: 1\n\n", []string{"too long ", "=1"}, position{}},
		"id first":           {`data: {"jsonrpc":"2.0","id":5,"result":"` + long + "\"}\n\ndata: 1\n\n", []string{"too long 5", "=1"}, position{}},
		"id last, in lines":  {"data: {\"result\":[\n" + strings.Repeat("data: 1,\n", limit) + "data: 1],\"jsonrpc\":\"2.0\",\"id\":6}\nid: e\n\n", []string{"too long 6"}, position{lastID: "e"}},
	} {
		for _, in := range []io.Reader{strings.NewReader(c.stream), iotest.OneByteReader(strings.NewReader(c.stream)), iotest.DataErrReader(strings.NewReader(c.stream))} {
			if got, at := readEvents(in, limit); !reflect.DeepEqual(got, c.want) || at != c.at {
				t.Errorf("%s, by %T: got %.80q at %+v, want %.80q at %+v", name, in, got, at, c.want, c.at)
			}
		}
	}
}

func TestEndlessEventTakesBoundedMemory(t *testing.T) {
	const limit = 64 << 10
	for _, skip := range []bool{false, true} {
		largest := 0
		r := newEventReader(strings.NewReader("data: "+strings.Repeat("x", 50*limit)), new(position), func(size int) error {
			largest = max(largest, size)
			return nil
		})
		r.limit, r.skipLong = limit, skip
		if _, err := r.next(); errors.As(err, new(*jsonrpc.TooLongError)) == skip || largest < limit || largest > 2*limit {
			t.Errorf("with skipLong %v, it took %d bytes and ended with %v", skip, largest, err)
		}
	}
}

func FuzzEventReader(f *testing.F) {
	f.Add("id: 1\r\nretry: 5\rdata: {\ndata: }\n\n: c\nevent: e\ndata\ndata: x")
	f.Fuzz(func(t *testing.T, stream string) {
		whole, wholeAt := readEvents(strings.NewReader(stream), 1<<20)
		pieces, piecesAt := readEvents(iotest.OneByteReader(strings.NewReader(stream)), 1<<20)
		if !reflect.DeepEqual(whole, pieces) || wholeAt != piecesAt {
			t.Errorf("read whole it gives %q at %+v, and in pieces %q at %+v", whole, wholeAt, pieces, piecesAt)
		}
	})
}
