// Package jsonx decodes the JSON that people and models write, with errors that they can act on.
package jsonx

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// Strict decodes data into a T. An unknown or repeated key is an error.
func Strict[T any](data []byte) (value T, err error) {
	// Unmarshal checks the syntax of the whole text first, and says where it breaks.
	if err := json.Unmarshal(data, &value); err != nil {
		return value, explain(data, err)
	}
	return value, checkKeys(json.NewDecoder(bytes.NewReader(data)), reflect.TypeFor[T]())
}

// Lenient decodes data into a T, and passes over unknown keys.
func Lenient[T any](data []byte) (value T, err error) {
	err = json.Unmarshal(data, &value)
	return value, explain(data, err)
}

func explain(data []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
		return fmt.Errorf("line %d: %w (JSON takes double quotes, and no comments or trailing commas)", line, err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		subject := "the value"
		if mismatch.Field != "" {
			subject = strconv.Quote(mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:])
		}
		return fmt.Errorf("%s must be %s (got %s)", subject, describe(mismatch.Type), mismatch.Value)
	}
	return err
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "an array"
	default:
		return "an object"
	}
}

// checkKeys walks one value beside its type. A nil type takes any key.
func checkKeys(decoder *json.Decoder, t reflect.Type) error {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[json.RawMessage]() {
		t = nil
	}
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	isObject := token == json.Delim('{')
	if !isObject && token != json.Delim('[') {
		return nil
	}
	seen := map[string]bool{}
	for decoder.More() {
		var inner reflect.Type
		if t != nil && (t.Kind() == reflect.Map || t.Kind() == reflect.Slice) {
			inner = t.Elem()
		}
		if isObject {
			next, err := decoder.Token()
			if err != nil {
				return err
			}
			key, _ := next.(string)
			if t != nil && t.Kind() == reflect.Struct {
				key, inner, err = field(t, key)
				if err != nil {
					return err
				}
			}
			if seen[key] {
				return fmt.Errorf("the key %q appears twice; keep one", key)
			}
			seen[key] = true
		}
		if err := checkKeys(decoder, inner); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

// field finds a key as encoding/json does: in any letter case.
func field(t reflect.Type, key string) (string, reflect.Type, error) {
	var names []string
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			if strings.EqualFold(name, key) {
				return name, f.Type, nil
			}
			names = append(names, name)
		}
	}
	return "", nil, fmt.Errorf("unknown key %q; the nearest is %q", text.Clip(key, 100), text.Nearest(key, names))
}

// Int is a whole number, which models also write as 20.0 or "20".
type Int int

// UnmarshalJSON implements json.Unmarshaler.
func (i *Int) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	number, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) > math.MaxInt32 {
		return &json.UnmarshalTypeError{Value: text.Clip(string(data), 40), Type: reflect.TypeFor[int]()}
	}
	*i = Int(number)
	return nil
}

// Raw encodes a value that always can be, and leaves <, > and & as they are.
func Raw[T any](value T) json.RawMessage {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

// Object joins fields that are JSON already, in the order of their names. Raw would read each of them again.
func Object(fields map[string]json.RawMessage) []byte {
	var members [][]byte
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		members = append(members, []byte(","), Raw(name), []byte(":"), fields[name])
	}
	if len(members) == 0 {
		return []byte("{}")
	}
	members[0] = []byte("{")
	return slices.Concat(append(members, []byte("}"))...)
}

// Printable is Raw for a terminal: every character that could steer one is a JSON escape.
func Printable[T any](value T) []byte {
	var buffer bytes.Buffer
	for _, r := range string(Raw(value)) {
		if text.Steers(r) {
			fmt.Fprintf(&buffer, `\u%04x`, r)
		} else {
			buffer.WriteRune(r)
		}
	}
	return buffer.Bytes()
}

// Indented encodes a value for people and programs alike.
func Indented[T any](value T) []byte {
	var buffer bytes.Buffer
	_ = json.Indent(&buffer, Printable(value), "", "  ") // it is valid
	return append(buffer.Bytes(), '\n')
}

// Loosen returns an object in which each field that T has as a boolean, a number, an array or an object,
// and that came as the JSON text of one, is that value. It leaves all else as it is, for the decoder to judge.
func Loosen[T any](data []byte) []byte {
	fields, err := Strict[map[string]json.RawMessage](data)
	if err != nil || reflect.TypeFor[T]().Kind() != reflect.Struct {
		return data
	}
	changed := false
	for key, value := range fields {
		_, wanted, errField := field(reflect.TypeFor[T](), key)
		if errField != nil || value[0] != '"' {
			continue
		}
		quoted, _ := Lenient[string](value) // it is one
		if inner := unquoted(strings.TrimSpace(quoted), wanted); inner != nil {
			fields[key] = inner
			changed = true
		}
	}
	if !changed {
		return data
	}
	return Object(fields)
}

// unquoted returns the text as JSON if it is a value of the type, and else nil.
func unquoted(content string, t reflect.Type) json.RawMessage {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.String || t == reflect.TypeFor[json.RawMessage]() {
		return nil
	}
	if t.Kind() == reflect.Bool {
		content = strings.ToLower(content)
	}
	if json.Unmarshal([]byte(content), reflect.New(t).Interface()) != nil {
		return nil
	}
	return json.RawMessage(content)
}
