// Command server is an MCP server that takes a few microseconds for a call,
// so that what the benchmark measures is the broker. It keeps no state, needs no
// handshake, and speaks the legacy era.
//
//	echo  {text}        returns text
//	fetch {text, bytes} returns text, then that many bytes of filler
//	store {text}        returns a receipt for text
//
// With -heavy it also has these, whose payloads are built once:
//
//	screenshot {bytes}  returns an image of that many bytes of base64
//	dump       {bytes}  returns that many bytes of filler, which it does not copy
//	flood      {count}  sends that many log notifications before it returns
package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/bench/filler"
	"sluice/internal/sys/tuning"
)

type request struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params struct {
		ProtocolVersion string `json:"protocolVersion"`
		Name            string `json:"name"`
		Arguments       struct {
			Text  string `json:"text"`
			Bytes int    `json:"bytes"`
			Count int    `json:"count"`
		} `json:"arguments"`
	} `json:"params"`
}

type server struct {
	tools   string
	fillers map[int][]byte // by size, as the inside of a JSON string
	images  map[int]string // by size
	floods  map[int][]byte // by count
	stdout  io.Writer
}

func main() {
	count := flag.Int("tools", 3, "list this many tools; those after the first three echo")
	heavy := flag.Bool("heavy", false, "list screenshot, dump and flood too")
	listen := flag.String("listen", "", "serve HTTP at this `address`, and not stdio; not with -heavy")
	flag.Parse()
	// With plain reads, Go's monitor thread makes a call after a pause cost several times more.
	lines, stdout := bufio.NewScanner(tuning.Input(os.Stdin)), tuning.Output(os.Stdout)
	s := server{tools: listTools(*count, *heavy), fillers: map[int][]byte{}, images: map[int]string{}, floods: map[int][]byte{}, stdout: stdout}
	if *listen != "" {
		log.Fatal(http.ListenAndServe(*listen, &remote{server: &s}))
	}
	lines.Buffer(make([]byte, 64<<10), 64<<20)
	var out []byte
	for lines.Scan() {
		var req request
		if err := json.Unmarshal(lines.Bytes(), &req); err != nil {
			log.Fatal(err)
		}
		if req.ID == nil {
			continue
		}
		out = s.reply(out[:0], &req)
		s.write(out)
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
}

func (s *server) write(data []byte) {
	if _, err := s.stdout.Write(data); err != nil {
		log.Fatal(err)
	}
}

func (s *server) reply(out []byte, req *request) []byte {
	out = append(append(out, `{"jsonrpc":"2.0","id":`...), req.ID...)
	return append(s.answer(out, req), "}\n"...)
}

// answer appends the result or error member to what is still to be written.
func (s *server) answer(out []byte, req *request) []byte {
	switch req.Method {
	case "initialize":
		return fmt.Appendf(out, `,"result":{"protocolVersion":%q,"capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}}`,
			req.Params.ProtocolVersion)
	case "ping":
		return append(out, `,"result":{}`...)
	case "tools/list":
		return fmt.Appendf(out, `,"result":{"tools":[%s]}`, s.tools)
	case "tools/call":
		if req.Params.Name == "screenshot" {
			return s.screenshot(out, req.Params.Arguments.Bytes)
		}
		out = append(out, `,"result":{"content":[{"type":"text","text":"`...)
		switch args := req.Params.Arguments; req.Params.Name {
		case "fetch":
			out = append(append(out, escape(args.Text)...), s.filler(args.Bytes)...)
		case "dump":
			text := s.filler(args.Bytes)
			s.write(out)
			s.write(text)
			out = append(out[:0], filler.End...)
		case "flood":
			if s.floods[args.Count] == nil {
				s.floods[args.Count] = bytes.Repeat([]byte(filler.Notification), args.Count)
			}
			s.write(s.floods[args.Count])
			out = append(out, filler.End...)
		case "store":
			out = append(out, filler.Receipt(args.Text)...)
		default:
			out = append(out, escape(args.Text)...)
		}
		return append(out, `"}]}`...)
	}
	return append(out, `,"error":{"code":-32601,"message":"method not found"}`...)
}

func (s *server) filler(size int) []byte {
	if s.fillers[size] == nil {
		s.fillers[size] = escape(filler.Text(size))
	}
	return s.fillers[size]
}

func (s *server) screenshot(out []byte, size int) []byte {
	if s.images[size] == "" {
		s.images[size] = filler.Base64(size)
	}
	out = append(out, `,"result":{"content":[{"type":"image","mimeType":"image/png","data":"`...)
	return append(append(out, s.images[size]...), `"}]}`...)
}

func escape(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // text was decoded or made here, so it is UTF-8
	return quoted[1 : len(quoted)-1]
}

// listTools makes definitions of about the size that real servers give.
func listTools(count int, heavy bool) string {
	const definition = `{"name":%q,"description":%q,"inputSchema":{"type":"object","properties":{` +
		`"text":{"type":"string","description":"The text to work on, which may span several lines."},` +
		`"bytes":{"type":"integer","description":"How many bytes of filler to add after the text."}},"required":["text"]}}`
	names := []string{"echo", "fetch", "store"}
	if heavy {
		names = append(names, "screenshot", "dump", "flood")
	}
	for len(names) < count {
		names = append(names, fmt.Sprint("echo_", len(names)))
	}
	tools := make([]string, len(names))
	for i, name := range names {
		tools[i] = fmt.Sprintf(definition, name, strings.Repeat("Answers at once with text that the caller can check, and changes nothing. ", 6))
	}
	return strings.Join(tools, ",")
}
