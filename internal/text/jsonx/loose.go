package jsonx

import (
	"encoding/json"
	"reflect"
	"strings"
)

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
