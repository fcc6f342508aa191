package remote

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync"
	"time"

	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/sys/tuning"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	// endSize is how much is kept of each end of an event that is too long, to find its id in.
	endSize = 2 << 10
	// maxEventID bounds an id, which has to fit in a header.
	maxEventID = 4 << 10
	// longestRetry bounds the pause that a server may ask for.
	longestRetry = time.Hour
)

// event is a server-sent event that has data.
type event struct {
	name string // empty for "message"
	data []byte
}

// position is what is needed to take up a stream again.
type position struct {
	lastID   string
	retry    time.Duration
	hasRetry bool
}

// eventReader parses a text/event-stream, as the HTML standard defines it.
type eventReader struct {
	in    *bufio.Reader
	at    *position
	limit int
	// skipLong has an event past the limit read to its end, so that the next can be read.
	skipLong bool
	// grow is told the size of an event before more memory is taken for it. It may wait, or fail.
	grow func(size int) error

	started bool
	afterCR bool // so a line feed that comes next ends no line
}

var readBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 4<<10) }}

// newEventReader returns a reader that keeps at up to date. The caller releases it.
func newEventReader(in io.Reader, at *position, grow func(int) error) *eventReader {
	buffered := readBuffers.Get().(*bufio.Reader)
	buffered.Reset(in)
	return &eventReader{in: buffered, at: at, limit: jsonrpc.MaxMessage, grow: grow}
}

func (r *eventReader) release() {
	r.in.Reset(nil)
	readBuffers.Put(r.in)
}

// draft is an event that is being read. Its text is the data so far, and then the current line.
type draft struct {
	text     []byte
	dataSize int
	hasData  bool
	name, id string
	cut      bool // the middle of text has been dropped
}

// next returns the next event whose data is not blank. The caller may keep the
// data. With skipLong, reading can go on after a *jsonrpc.TooLongError.
func (r *eventReader) next() (event, error) {
	d := draft{id: r.at.lastID}
	for {
		err := r.readLine(&d)
		blank := len(d.text) == d.dataSize
		r.takeField(&d)
		// The standard drops an unfinished event, but some servers leave out the last blank line.
		if err != nil && (!errors.Is(err, io.EOF) || d.cut || !json.Valid(d.text)) {
			return event{}, err
		}
		if !blank && err == nil {
			continue
		}
		r.at.lastID = d.id
		switch data := bytes.TrimSpace(d.text); {
		case d.cut || len(data) > r.limit:
			return event{}, &jsonrpc.TooLongError{Head: data[:min(len(data), endSize)], Tail: data[max(0, len(data)-endSize):]}
		case len(data) > 0:
			return event{d.name, data}, nil
		}
		d = draft{id: d.id}
	}
}

// readLine appends a line to the draft's text, without its ending.
func (r *eventReader) readLine(d *draft) error {
	for {
		if _, err := r.in.Peek(1); err != nil {
			return err
		}
		chunk, _ := r.in.Peek(r.in.Buffered())
		if r.afterCR && chunk[0] == '\n' {
			r.afterCR = false
			_, _ = r.in.Discard(1) // it is buffered
			continue
		}
		part, ended := chunk, false
		for _, ending := range [...]byte{'\n', '\r'} {
			if i := bytes.IndexByte(part, ending); i >= 0 {
				part, ended = part[:i], true
			}
		}
		if err := r.makeRoom(d, len(part), len(chunk)); err != nil {
			return err
		}
		d.text, r.afterCR = append(d.text, part...), ended && chunk[len(part)] == '\r'
		if _, _ = r.in.Discard(min(len(part)+1, len(chunk))); ended {
			return nil
		}
	}
}

// makeRoom makes room for need more bytes, of which likely are at hand.
func (r *eventReader) makeRoom(d *draft, need, likely int) error {
	const slack = 8 * endSize // for the name of a field, and lines that are not data
	if len(d.text)+need > r.limit+slack || d.cut && len(d.text) > slack {
		if !r.skipLong {
			return new(jsonrpc.TooLongError)
		}
		data, line := ends(d.text[:d.dataSize]), ends(d.text[d.dataSize:])
		d.text, d.dataSize, d.cut = slices.Concat(data, line), len(data), true
	}
	if len(d.text)+need <= cap(d.text) {
		return nil
	}
	size := max(len(d.text)+likely, min(4*len(d.text), r.limit+slack))
	if err := r.grow(size); err != nil {
		return err
	}
	d.text = tuning.Grow(d.text, size)
	return nil
}

// ends returns text without its middle.
func ends(text []byte) []byte {
	const keep = endSize + len("data: ")
	if len(text) <= 2*keep {
		return text
	}
	return slices.Concat(text[:keep], text[len(text)-keep:])
}

// takeField acts on the current line, and removes it from the draft's text.
func (r *eventReader) takeField(d *draft) {
	line := d.text[d.dataSize:]
	if d.text = d.text[:d.dataSize]; !r.started {
		line, r.started = bytes.TrimPrefix(line, []byte(byteOrderMark)), true
	}
	name, value, _ := bytes.Cut(line, []byte(":"))
	switch value = bytes.TrimPrefix(value, []byte(" ")); string(name) {
	case "data":
		if d.hasData {
			d.text = append(append(d.text, '\n'), value...)
		} else {
			d.text = value // which saves moving it
		}
		d.dataSize, d.hasData = len(d.text), true
	case "event":
		if d.name = ""; string(value) != "message" {
			d.name = string(value)
		}
	case "id":
		if len(value) <= maxEventID && !bytes.ContainsFunc(value, func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }) {
			d.id = string(value)
		}
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
			r.at.retry, r.at.hasRetry = min(time.Duration(ms)*time.Millisecond, longestRetry), true
		}
	}
}
