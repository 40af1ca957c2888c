package policy

import (
	"encoding/json"
	"strings"
)

// A kind is a type of value, in words and as JSON Schema.
type kind struct {
	words  string
	schema schema
}

// A schema is the part of JSON Schema that a policy needs.
type schema struct {
	Dialect     string            `json:"$schema,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        string            `json:"type"`
	Enum        []Mode            `json:"enum,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Properties  map[string]schema `json:"properties,omitempty"`
	Required    []string          `json:"required,omitempty"`
	Additional  json.RawMessage   `json:"additionalProperties,omitempty"`
}

func table(properties map[string]schema, required ...string) schema {
	return schema{Type: "object", Properties: properties, Required: required, Additional: json.RawMessage("false")}
}

var (
	stringKind   = kind{"a string in quotes", schema{Type: "string"}}
	modeKind     = kind{`"read-only", "staged" or "read-write"`, schema{Type: "string", Enum: modes}}
	sizeKind     = kind{`a size in quotes, such as "512MiB" or "2GiB"`, schema{Type: "string"}}
	durationKind = kind{`a time in quotes, such as "90s", "2m" or "1h"`, schema{Type: "string"}}
	boolKind     = kind{"true or false", schema{Type: "boolean"}}
	integerKind  = kind{"a whole number, without quotes", schema{Type: "integer"}}
	numberKind   = kind{"a number, without quotes", schema{Type: "number"}}
	listKind     = kind{`a list of strings, such as ["a", "b"]`, schema{Type: "array", Items: &stringKind.schema}}
	envKind      = kind{"a table of strings in quotes", envSchema}
	mountsKind   = kind{"[[mounts]] tables, each with a source and a target", schema{Type: "array", Items: &mountSchema}}

	envSchema   = schema{Type: "object", Additional: json.RawMessage(`{"type": "string"}`)}
	mountSchema = table(map[string]schema{"source": stringKind.schema, "target": stringKind.schema}, "source", "target")
)

func servicesSchema() schema {
	fields := map[string]schema{}
	for name, field := range serviceFields {
		fields[name] = field.schema
	}
	each, _ := json.Marshal(table(fields, "image", "port")) // these types always encode
	return schema{Type: "object", Additional: each}
}

// Schema returns the JSON Schema of .paddock.toml.
func Schema() []byte {
	root := table(map[string]schema{})
	root.Dialect = "http://json-schema.org/draft-07/schema#"
	root.Description = "A Paddock policy"
	for _, k := range keys {
		value := k.kind.schema
		value.Description = k.doc
		section, name, nested := strings.Cut(k.name, ".")
		if !nested {
			root.Properties[k.name] = value
			continue
		}
		if _, ok := root.Properties[section]; !ok {
			root.Properties[section] = table(map[string]schema{})
		}
		root.Properties[section].Properties[name] = value
	}
	encoded, _ := json.MarshalIndent(root, "", "  ") // these types always encode
	return append(encoded, '\n')
}
