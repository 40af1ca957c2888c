package cli

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestTrustShowsOnlyWhatHasChanged(t *testing.T) {
	now := []policy.Widening{
		{File: "p", Line: 1, Key: "verify", Value: `"make"`},
		{File: "p", Line: 2, Key: "image.setup", Value: `["b", "a"]`},
		{File: "p", Line: 3, Key: "env", Value: `{A = "1, \"2\"", B = "new"}`},
		{File: "p", Line: 4, Key: "network.packages", Value: "true"},
	}
	earlier := map[string]string{"verify": `"make"`, "image.setup": `["a", "b"]`, "env": `{A = "1, \"2\""}`, "mounts": "[]"}
	testenv.Equal(t, strings.Join(describeWidenings(now, earlier), "\n"), `p has changed since you trusted it:
  line 2: image.setup
    - ["a", "b"]
    + ["b", "a"]
  line 3: env
    + B = "new"
  line 4: network.packages = true
  no longer: mounts`)
	testenv.Contains(t, strings.Join(describeWidenings(now, nil), "\n"), "widens the sandbox", `line 1: verify = "make"`)
}
