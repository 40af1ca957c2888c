package image

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// distinctive is the length from which a part of a secret is not met by chance.
	distinctive = 8
	// maxSecret is half of what Linux allows a variable.
	maxSecret = 64 << 10
)

// readSecrets returns the values of image.secrets.
func readSecrets(c *config.Config, names []string) (map[string]string, error) {
	values := map[string]string{}
	var missing []string
	for _, name := range names {
		value := c.Getenv(name)
		if value == "" {
			missing = append(missing, name)
		}
		if !utf8.ValidString(value) || len(value) > maxSecret {
			return nil, fmt.Errorf("image.secrets: %s is not UTF-8 text of at most 64 KiB; give a token or a key as text", name)
		}
		values[name] = value
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the image must be built, and image.secrets names what is not set: %s; "+
			"set it and run `paddock image build`, or add it to .env in %s", strings.Join(missing, ", "), c.Dir)
	}
	return values, nil
}

// spellSecrets returns each secret with the forms in which tools print and store it.
func spellSecrets(values map[string]string) (secrets []wire.Secret) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		var forms []string
		for _, part := range secretParts(values[name]) {
			forms = append(forms, spellings(part)...)
		}
		slices.Sort(forms)
		secrets = append(secrets, wire.Secret{Name: name, Forms: slices.Compact(forms)})
	}
	return secrets
}

// secretParts returns a value, and the parts of it that are secrets by themselves.
func secretParts(value string) []string {
	parts := []string{value}
	logins := config.Logins(value)
	if len(logins) == 0 && !strings.ContainsAny(value, "\n/") {
		logins = []string{value} // it may be a bare user:password
	}
	for _, login := range logins {
		decoded, _ := url.PathUnescape(login)
		for _, spelled := range []string{login, cmp.Or(decoded, login)} {
			parts = append(parts, spelled)
			user, password, _ := strings.Cut(spelled, ":")
			// Some registries take the token as the user, with a fixed word or nothing for the password.
			if len(user) >= 3*distinctive && !strings.ContainsAny(user, "@%") || password == "" {
				parts = append(parts, user)
			}
			if len(password) >= distinctive && password != "x-oauth-basic" {
				parts = append(parts, password)
			}
		}
	}
	return slices.DeleteFunc(parts, func(part string) bool { return part != value && len(part) < distinctive })
}

func spellings(value string) []string {
	forms := secrets.Spellings(value)
	// The base64 program breaks its lines.
	const width = 76
	if encoded := base64.StdEncoding.EncodeToString([]byte(value))[:len(value)*8/6]; len(encoded) > width {
		forms = append(forms, string(bytes.Join(slices.Collect(slices.Chunk([]byte(encoded), width)), []byte("\n"))))
	}
	return forms
}

// newHider returns what blanks the secrets and the proxies in a line.
func newHider(secrets []wire.Secret, proxies []string) *strings.Replacer {
	labels := map[string]string{}
	for _, proxy := range proxies {
		labels[proxy] = "[proxy]"
	}
	for _, secret := range secrets {
		for _, form := range secret.Forms {
			// A key has several lines.
			for line := range strings.Lines(form) {
				line = strings.TrimSpace(line)
				if line == form || len(line) >= distinctive {
					labels[line] = "[secret]"
				}
			}
		}
	}
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, hidden := range slices.SortedFunc(maps.Keys(labels), longestFirst) {
		pairs = append(pairs, hidden, labels[hidden])
	}
	return strings.NewReplacer(pairs...)
}

// leakError says why the image was not kept.
func leakError(leaks []wire.Leak, values map[string]string, hider *strings.Replacer) error {
	var files, short string
	for _, leak := range leaks {
		files += fmt.Sprintf("\n  %s has %s", text.Line(hider.Replace(leak.Path), shownLine), leak.Secret)
		if len(values[leak.Secret]) < distinctive {
			short = "\nSo short a value can be in a file by chance. If it is no secret, such as a user's name, move it to [env]"
		}
	}
	return fmt.Errorf("the image was not kept, since a secret would be in it:%s\n"+
		"Let the tool read the variable itself, as npm does with '${NAME}' in .npmrc, "+
		"or remove the file in a later command of image.setup%s", files, short)
}
