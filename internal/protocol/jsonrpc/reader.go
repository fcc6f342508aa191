package jsonrpc

import (
	"bytes"
	"fmt"
	"io"

	"sluice/internal/sys/tuning"
)

const (
	smallBuffer = 16 << 10
	// maxSizeHint limits the buffer that is allocated on the guess that a long line is as long as the last one.
	maxSizeHint  = 16 << 20
	salvageBytes = 2 * maxID

	byteOrderMark = "\xef\xbb\xbf"
)

// TooLongError reports a line past the limit. The Reader has skipped it.
type TooLongError struct {
	// Head and Tail are its two ends, for Salvage.
	Head, Tail []byte
}

func (e *TooLongError) Error() string {
	return fmt.Sprintf("the message is larger than the limit of %d MiB", MaxMessage>>20)
}

// Reader splits a stream into lines. A long line is read straight into the
// slice that is returned, and an idle Reader holds only a small buffer.
type Reader struct {
	in       io.Reader
	limit    int
	small    []byte
	buf      []byte // read but not returned; its spare capacity takes the next read
	large    bool   // buf is not in small
	sizeHint int    // the length of the last long line
	err      error
}

// NewReader returns a Reader of lines of at most limit bytes.
func NewReader(in io.Reader, limit int) *Reader {
	return &Reader{in: in, limit: limit, small: make([]byte, smallBuffer)}
}

// Line returns the next line that is not blank, without its ending or a byte
// order mark. The caller may keep it. After a *TooLongError, reading can go on.
func (r *Reader) Line() ([]byte, error) {
	for {
		line, err := r.next()
		if err != nil {
			return nil, err
		}
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark))); len(line) > 0 {
			return line, nil
		}
	}
}

// Unterminated reports whether the last line was ended by the end of the stream.
func (r *Reader) Unterminated() bool { return r.err != nil && len(r.buf) == 0 }

func (r *Reader) next() ([]byte, error) {
	for searched := 0; ; r.fill() {
		i := bytes.IndexByte(r.buf[searched:], '\n')
		switch {
		case i >= 0 && searched+i <= r.limit:
			return r.take(searched+i, 1), nil
		case i >= 0 || len(r.buf) > r.limit:
			return nil, r.skip()
		case r.err != nil && len(r.buf) > 0:
			return r.take(len(r.buf), 0), nil
		case r.err != nil:
			return nil, r.err
		}
		searched = len(r.buf)
	}
}

func (r *Reader) take(length, ending int) []byte {
	line := r.buf[:length:length]
	r.buf = r.buf[length+ending:]
	if r.large && length >= smallBuffer/2 {
		r.sizeHint = min(length, maxSizeHint)
		if 4*length >= cap(r.buf) { // otherwise copy it, so that it does not keep a much larger buffer alive
			return line
		}
	}
	return bytes.Clone(line)
}

// fill reads once, after making room.
func (r *Reader) fill() {
	switch held := len(r.buf); {
	case held < smallBuffer/2:
		r.buf, r.large = r.small[:copy(r.small, r.buf)], false
	case held == cap(r.buf):
		size := min(max(4*held, r.sizeHint+smallBuffer), r.limit+smallBuffer)
		r.buf, r.large = tuning.Grow(r.buf, size), true
	}
	n, err := r.in.Read(r.buf[len(r.buf):cap(r.buf)])
	r.buf, r.err = r.buf[:len(r.buf)+n], err
}

// skip discards the line at the start of buf, and returns a *TooLongError with its two ends.
func (r *Reader) skip() error {
	head, _, _ := bytes.Cut(r.buf[:min(len(r.buf), salvageBytes)], []byte("\n"))
	e := &TooLongError{Head: bytes.Clone(bytes.TrimPrefix(head, []byte(byteOrderMark)))}
	for {
		part, rest, ended := bytes.Cut(r.buf, []byte("\n"))
		e.Tail = append(e.Tail, part[max(0, len(part)-salvageBytes):]...)
		e.Tail = e.Tail[max(0, len(e.Tail)-salvageBytes):]
		if r.buf = rest; ended || r.err != nil {
			return e
		}
		r.fill()
	}
}
