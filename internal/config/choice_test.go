package config

import (
	"testing"

	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestASlashNamesABackendOnlyWhereItCan(t *testing.T) {
	dir := Dir(t, Files{"models.json": `{"local": {"base_url": "http://localhost/v1"}, "a/b": {"base_url": "http://localhost/v1"}}`})
	c := Must(Load(env.Process().With("PADDOCK_CONFIG_DIR", dir)))(t)

	Equal(t, Must(c.ParseModel("local/vendor/small"))(t), Choice{Backend: "local", Model: "vendor/small"})
	Equal(t, Must(c.ParseModel("vendor/small"))(t), Choice{Model: "vendor/small"})
	Equal(t, Must(c.ParseModel("local"))(t), Choice{Model: "local"})

	Equal(t, Must(c.ParseBackend("local/vendor/small"))(t), Choice{Backend: "local", Model: "vendor/small"})
	Equal(t, Must(c.ParseBackend("a/b"))(t), Choice{Backend: "a/b"})
	Equal(t, Must(c.ParseBackend("unknown/small"))(t), Choice{Backend: "unknown", Model: "small"})
}
