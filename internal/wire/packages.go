package wire

// A RegistryKind is the protocol that a package registry speaks.
type RegistryKind string

// The kinds of registry.
const (
	NPMRegistry    RegistryKind = "npm"
	PythonRegistry RegistryKind = "python"
	GoRegistry     RegistryKind = "go"
	// GoChecksums is Go's database of checksums.
	GoChecksums   RegistryKind = "go-checksums"
	CargoRegistry RegistryKind = "cargo"
	MavenRegistry RegistryKind = "maven"
	OtherRegistry RegistryKind = "other"
)

// A Registry is an address below which a package manager downloads.
type Registry struct {
	Kind RegistryKind `json:"kind"`
	URL  string       `json:"url"`
}

// Packages prepares a container for downloads through the host. The reply is a PackageTools, as JSON.
type Packages struct {
	// Authorities is PEM: the certificate with which the host answers for each registry, and those of the user's.
	Authorities string
	// Files are settings of tools. A path starts at the home directory, or with a variable such as $CARGO_HOME.
	Files []TemporaryFile
}

// PackageTools is what the image's package managers need, and where they download by themselves.
type PackageTools struct {
	// Env holds the variables by which they trust the authorities, as NAME=value.
	Env        []string
	Registries []Registry
}
