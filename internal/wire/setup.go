package wire

// The files of a container that runs image.setup. None of them stays in the image.
const (
	BuildDir   = "/.paddock/build"
	BuildGuest = BuildDir + "/guest"
	// BuildRoots has the image's certificate authorities and the user's, as PEM. BuildJavaRoots has the same for the JVM.
	BuildRoots     = BuildDir + "/roots.pem"
	BuildJavaRoots = BuildDir + "/roots.jks"
)

// Setup is what `guest setup` reads, as JSON, from its standard input. No engine stores that, so it can hold secrets.
//
// The guest's standard output has the commands' output, and among it a SetupReport as JSON after each Marker.
// After the last report the guest waits, so that the container can be saved, and it exits when its input closes.
type Setup struct {
	Marker   string
	Commands []string
	// Finish is a script that runs after the commands.
	Finish string
	// MoveResult renames SetupDir to InstalledDir at the end.
	MoveResult bool
	// Env is added to the image's variables.
	Env map[string]string
	// Authorities is PEM, and Java the options that are put in front of JAVA_TOOL_OPTIONS.
	Authorities, Java string
	Files             []TemporaryFile
	// Secrets must be in no file afterwards.
	Secrets []Secret
}

// A TemporaryFile exists only while a command runs.
type TemporaryFile struct {
	// Path is absolute, or starts at the home directory.
	Path, Content string
	// Merge puts its lines in front of a file that is there already. Otherwise such a file is left as it is.
	Merge bool
}

// A Secret has a name that can be shown, and the spellings of a value that cannot.
type Secret struct {
	Name  string
	Forms []string
}

// A SetupReport says that a command starts, or how setup has ended.
type SetupReport struct {
	// Command counts from 1. It is 0 if the report is not about one.
	Command int
	Ended   bool
	Failure string
	Leaks   []Leak
}

// A Leak is a file that holds a secret.
type Leak struct{ Path, Secret string }

// RootsVariables are those by which tools are told a file of certificate authorities.
var RootsVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE",
	"CARGO_HTTP_CAINFO",
}
