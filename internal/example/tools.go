package example

import (
	_ "embed"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

//go:embed tools.json
var definitions string

// state is what the tools keep between calls.
type state struct {
	count  int
	memory map[string]string
}

// tool returns the tool of that name, or nil.
func (s *state) tool(name string) func(arguments jsontext.Value) (string, error) {
	switch name {
	case "echo":
		return echo
	case "counter":
		return s.counter
	case "remember":
		return s.remember
	case "recall":
		return s.recall
	}
	return nil
}

func echo(arguments jsontext.Value) (string, error) {
	var a struct {
		Text *string `json:"text"`
	}
	if json.Unmarshal(arguments, &a) != nil || a.Text == nil {
		return "", errors.New(`echo needs the argument "text", a string`)
	}
	return *a.Text, nil
}

func (s *state) counter(jsontext.Value) (string, error) {
	s.count++
	return strconv.Itoa(s.count), nil
}

func (s *state) remember(arguments jsontext.Value) (string, error) {
	var a struct {
		Key   *string `json:"key"`
		Value *string `json:"value"`
	}
	if json.Unmarshal(arguments, &a) != nil || a.Key == nil || a.Value == nil {
		return "", errors.New(`remember needs the arguments "key" and "value", both strings`)
	}
	if s.memory == nil {
		s.memory = map[string]string{}
	}
	s.memory[*a.Key] = *a.Value
	return "remembered", nil
}

func (s *state) recall(arguments jsontext.Value) (string, error) {
	var a struct {
		Key *string `json:"key"`
	}
	if json.Unmarshal(arguments, &a) != nil || a.Key == nil {
		return "", errors.New(`recall needs the argument "key", a string`)
	}
	value, ok := s.memory[*a.Key]
	if !ok {
		return "", fmt.Errorf("nothing is stored under %.100q: call remember first, in the same session", *a.Key)
	}
	return value, nil
}
