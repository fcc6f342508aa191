// Package bridge carries requests as files, for callers in a sandbox that
// blocks every socket. docs/bridge-protocol.md describes the format.
//
// A request moves from requests/ to taken/, and its answer appears in
// responses/. Each move is a rename, so exactly one side wins a race for a
// request. Locks, which the kernel drops when a process dies, tell each side
// whether the other is still there.
package bridge

import (
	"bytes"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/internal/control"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/version"
)

// What a bridge directory holds.
const (
	requests  = "requests"
	taken     = "taken"
	responses = "responses"
	dead      = "dead"

	lockFile    = "daemon.lock" // locked for as long as a daemon serves
	closingFile = "closing"     // the daemon only finishes what it has taken
	ignoreFile  = ".gitignore"

	restartingFile  = "restarting" // the next daemon is about to serve
	finishingPrefix = "finishing." // begins the new name of the lock of a daemon that has made way
)

// Endings of file names.
const (
	messageSuffix = ".json"
	heldSuffix    = ".held.json" // its client locks it for as long as it waits
	noticeSuffix  = ".notice"    // follows a request's name in responses/, while it waits for a person
)

const (
	maxRequestBytes = jsonrpc.MaxMessage
	maxNameBytes    = 200
)

func isHeld(name string) bool { return strings.HasSuffix(name, heldSuffix) }

func tooLarge(size int64) *control.Error {
	return control.Errorf(control.KindUsage, "the request has %d bytes, and the limit is %d MiB", size, maxRequestBytes>>20)
}

// decodeRequest never quotes the file, which may hold secrets.
func decodeRequest(data []byte) (*control.Request, *control.Error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var req control.Request
	err := json.Unmarshal(data, &req, control.Verbatim())
	var syntax *jsontext.SyntacticError
	var shape *json.SemanticError
	switch {
	case err == nil:
		req.Caller = nil // otherwise a sandbox could choose what the host runs
		return &req, nil
	case errors.As(err, &syntax):
		return nil, control.Errorf(control.KindUsage, "the request is not valid JSON at byte %d; write it under another name, then rename it", syntax.ByteOffset)
	case req.Version != 0 && req.Version != control.Version:
		return &control.Request{Version: req.Version}, nil // another version may have other types
	case errors.As(err, &shape):
		return nil, control.Errorf(control.KindUsage, "the request has a value of the wrong type at byte %d", shape.ByteOffset)
	}
	return nil, control.Errorf(control.KindUsage, "the request is not a JSON object")
}

// validate refuses a request of another version, or one that a bridge does not offer.
func validate(req *control.Request) *control.Error {
	switch {
	case req.Version != control.Version:
		return control.Errorf(control.KindUsage, "the request has version %d, and the daemon speaks %d; use the same sluice on both sides", req.Version, control.Version)
	case !req.Op.Bridged():
		return control.Errorf(control.KindUsage, "a bridge offers only upstreams, list, describe, search, call, decide, resources, read, prompts, prompt, status and stop; run other commands on the host")
	}
	return nil
}

func refusal(err *control.Error) *control.Response { return &control.Response{Error: err} }

// encodeResponse returns the parts of a response file.
func encodeResponse(resp control.Response) ([][]byte, error) {
	resp.Version, resp.Release = control.Version, version.Release
	head, result, err := resp.Encode()
	return [][]byte{head, result, []byte("}\n")}, err
}
