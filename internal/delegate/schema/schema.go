// Package schema checks a delegate's final answer against the caller's JSON Schema.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/paddock/paddock/internal/text"
)

const (
	maxBytes = 64 << 10
	// maxDepth bounds the nesting of a schema, and maxAnswerDepth that of an answer. The work grows faster than either.
	maxDepth       = 100
	maxAnswerDepth = 200
	maxTries       = 3
	location       = "urn:output_schema"
)

// Schema is a compiled schema.
type Schema struct {
	compiled *jsonschema.Schema
	// JSON is the schema without spaces.
	JSON string
}

// Compile refuses a schema that refers to a file or a URL: it is the caller's text, and must read nothing.
func Compile(source []byte) (*Schema, error) {
	if len(source) > maxBytes {
		return nil, errors.New("output_schema is over the limit of 64 KiB; simplify it")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, source); err != nil || compact.Bytes()[0] != '{' {
		return nil, errors.New(`output_schema must be a JSON object, such as {"type": "object", "properties": {...}}`)
	}
	if deeperThan(source, maxDepth) {
		return nil, fmt.Errorf("output_schema is nested more than %d levels deep, which is the limit; "+
			"flatten it with $defs and $ref", maxDepth)
	}
	document, errRead := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // with no scheme, it loads nothing
	errAdd := compiler.AddResource(location, document)
	compiled, errCompile := compiler.Compile(location)
	if err := errors.Join(errRead, errAdd, errCompile); err != nil {
		return nil, fmt.Errorf("output_schema is not a valid, self-contained JSON Schema: %s", text.Line(err.Error(), 600))
	}
	return &Schema{compiled: compiled, JSON: compact.String()}, nil
}

// Instruction asks a model for an answer that fits.
func (s *Schema) Instruction() string {
	return "Your final message must be one JSON value that fits this JSON Schema, and nothing else:\n" + s.JSON
}

// Judge returns the JSON of an answer that fits, or else what to tell the model, while it has tries left.
// It counts the misses.
func (s *Schema) Judge(answer string, misses *int) (value json.RawMessage, correction string, _ error) {
	value, err := s.check(answer)
	if err == nil {
		return value, "", nil
	}
	*misses++
	if *misses < maxTries {
		return nil, fmt.Sprintf("That does not fit the schema: %v\nSend only the corrected JSON.", err), nil
	}
	return nil, "", fmt.Errorf("in %d tries: %w; simplify the schema, or use a stronger model", maxTries, err)
}

// check takes JSON that stands alone or in a code block.
func (s *Schema) check(answer string) (json.RawMessage, error) {
	if start := strings.Index(answer, "```"); start >= 0 && !json.Valid([]byte(answer)) {
		answer = text.Unfenced(answer[start : strings.LastIndex(answer, "```")+3])
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, []byte(answer)); err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if deeperThan(compact.Bytes(), maxAnswerDepth) {
		return nil, fmt.Errorf("it is nested more than %d levels deep", maxAnswerDepth)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(compact.Bytes()))
	if err == nil {
		err = s.compiled.Validate(value)
	}
	if err != nil {
		_, causes, _ := strings.Cut(err.Error(), "\n")
		return nil, errors.New(text.Line(causes, 1000))
	}
	return compact.Bytes(), nil
}

// deeperThan reports whether valid JSON has more than limit objects and arrays inside one another.
func deeperThan(source []byte, limit int) bool {
	decoder := json.NewDecoder(bytes.NewReader(source))
	decoder.UseNumber()
	for depth := 0; depth <= limit; {
		token, err := decoder.Token()
		switch {
		case err != nil:
			return false
		case token == json.Delim('{'), token == json.Delim('['):
			depth++
		case token == json.Delim('}'), token == json.Delim(']'):
			depth--
		}
	}
	return true
}
