package jsonx_test

import (
	"encoding/json"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func TestMain(m *testing.M) { Main(m) }

type settings struct {
	Name  string    `json:"name"`
	Count jsonx.Int `json:"count"`
	All   *bool     `json:"all"`
	Parts []struct {
		Path string `json:"path"`
	} `json:"parts"`
}

func TestStrictSaysWhatToCorrect(t *testing.T) {
	for given, want := range map[string]string{
		"{\n\"name\": \"a\",\n}":     "line 3",
		`{"parts": [{"pth": "a"}]}`:  `unknown key "pth"; the nearest is "path"`,
		`{"name": "a", "NAME": "b"}`: `the key "name" appears twice`,
		`{"parts": [{"path": 1}]}`:   `"path" must be a string (got number)`,
		`{"count": 1.5}`:             "must be a whole number",
		`{"count": 1e10}`:            "must be a whole number",
	} {
		_, err := jsonx.Strict[settings]([]byte(given))
		Fails(t, err, want)
	}
}

func TestWholeNumbersAsModelsWriteThem(t *testing.T) {
	for _, given := range []string{`20`, `20.0`, `"20"`, `2e1`} {
		Equal(t, Must(jsonx.Strict[jsonx.Int]([]byte(given)))(t), 20)
	}
}

func TestLoosenUnquotesOnlyWhatIsNoString(t *testing.T) {
	loosened := jsonx.Loosen[settings]([]byte(`{"all": " True", "name": "true", "parts": "[]", "other": "1", "count": "many"}`))
	Equal(t, string(loosened), `{"all":true,"count":"many","name":"true","other":"1","parts":[]}`)
}

func TestEncoding(t *testing.T) {
	Equal(t, string(jsonx.Raw("a<b&c")), `"a<b&c"`)
	Equal(t, string(jsonx.Printable("é\u009b\u202e")), `"é\u009b\u202e"`)
	Equal(t, string(jsonx.Object(nil)), "{}")
	Equal(t, string(jsonx.Object(map[string]json.RawMessage{"b": []byte("1.0"), `a"`: []byte("[ ]")})), `{"a\"":[ ],"b":1.0}`)
}
