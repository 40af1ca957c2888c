// Package engine says what Paddock needs of a container engine. The packages below it are the engines.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// Engine is what a sandbox needs of a container engine.
type Engine interface {
	Images
	Info() Info
	// Start returns a running container that ends, and is removed, when its stream closes.
	Start(ctx context.Context, spec Spec) (Container, error)
	// MountOnce mounts and unmounts the spec's volumes, and runs nothing.
	MountOnce(ctx context.Context, spec Spec) error
	// Volumes returns nil if the engine keeps none.
	Volumes() Volumes
	// Sweep removes what the dead owners of a scope left behind.
	Sweep(ctx context.Context, scope string, alive func(owner string) bool) error
	// Check returns an error if the engine is not set up as Paddock needs, and else describes it in a line.
	Check(ctx context.Context) (string, error)
	// Close gives up what the process keeps for itself there.
	Close() error
}

// A Dialer connects to an engine that runs containers, and leaves the building of their images to a Docker engine.
type Dialer interface {
	// Kind names the engine for the user.
	Kind() string
	// Key is the same for all dialers that can share one connection.
	Key() string
	Dial(builder Engine) (Engine, error)
}

// Images is an engine's image store. Progress is reported line by line.
type Images interface {
	// Image returns ErrNoImage if the store lacks it.
	Image(ctx context.Context, name string) (Image, error)
	// Pull takes a platform such as "linux/amd64", or "" for the engine's own.
	Pull(ctx context.Context, name, platform string, progress func(string)) error
	Build(ctx context.Context, build Build, progress func(string)) error
	// Commit makes an image of what a program does in a container.
	Commit(ctx context.Context, commit Commit) error
	// Push sends an image to a registry under a name.
	Push(ctx context.Context, id, name string) error
	// List returns the images in Repository.
	List(ctx context.Context) ([]Image, error)
	// ImagesInUse returns the id of each container's image.
	ImagesInUse(ctx context.Context) ([]string, error)
	// RemoveImage returns ErrInUse if a container needs it.
	RemoveImage(ctx context.Context, name string) error
}

// Container is the standard input and output of a running container. Close removes the container.
type Container interface {
	io.ReadWriteCloser
	// Warnings names the protections that the container lacks, and that cannot be seen from inside it.
	Warnings() []string
	// Stderr returns the end of what the container wrote there.
	Stderr() string
	// Isolated returns an error if the container has a network.
	// Where the engine cannot promise that, it has reaches try an address.
	Isolated(reaches func(address string) (bool, error)) error
	// Written returns the bytes that have been written to a writable root.
	Written(ctx context.Context) (int64, error)
}

// Repository holds every image that Paddock builds. Its host name keeps engines from ever pulling one.
const Repository = "localhost/paddock"

// The labels of all that an engine makes.
const (
	OwnerLabel = "paddock.owner"
	ScopeLabel = "paddock.scope"
)

// LoadDir is where a loader has the mount with that index.
func LoadDir(index int) string { return fmt.Sprint("/.paddock/load/", index) }

// InstallCapabilities are those of a Spec with Installs.
var InstallCapabilities = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID", "KILL"}

// Errors of an image store.
var (
	ErrNoImage = errors.New("no such image")
	ErrInUse   = errors.New("in use")
)

// ErrRootRefused is matched by the error of a start with Installs, if the engine may take the container without root.
var ErrRootRefused = errors.New("a container that runs as root needs a namespace at the baseline level")

// LowPorts is the kernel's setting for the lowest port on which any user may listen.
const LowPorts = "net.ipv4.ip_unprivileged_port_start"

// Info describes an engine.
type Info struct {
	Name, Version, Address string
	Arch                   string // as GOARCH
	// Setup changes if the engine is set up in another way, such as on another kernel or without root.
	Setup   string
	CPUs    int
	SELinux bool
	// Rootless is set if an ordinary user runs the engine.
	Rootless bool
	Lacks    Lacks
	// Remote is set if the engine shares no files with this machine.
	Remote bool
	// UID and GID are the ids, inside a container, that own the caller's files.
	UID, GID int
}

// Lacks marks the limits that an engine says it cannot enforce. It may fail to enforce others too.
type Lacks struct{ Memory, CPUs, Pids bool }

// Spec describes a container. It has no network, and unless Installs is set no capabilities and a read-only root.
type Spec struct {
	// Installs gives it a writable root of at most Disk bytes, and the capabilities that package managers need.
	Installs bool
	// Unprivileged, with Installs, leaves out those capabilities, and runs it as UID and GID. It follows ErrRootRefused.
	Unprivileged bool
	Disk         int64
	Image        string
	Arch         string // of the image; empty is the engine's own
	Command, Env []string
	Dir          string
	UID, GID     int
	Mounts       []Mount
	Memory       int64
	CPUs         float64
	Pids         int64
	Owner, Scope string
	// Runtime is the engine's name for one, and Label an SELinux option such as "disable". Empty is the engine's default.
	Runtime, Label string
	// NeedsHosts asks the engine for its own /etc/hosts, which can double the time of a start.
	NeedsHosts bool
	// Routed has names looked up at wire.Resolver, and lets any user listen on a port below 1024. It implies NeedsHosts.
	Routed bool
	// Addresses are further IPv4 addresses of its loopback interface, on an engine that can add them.
	Addresses []string
	// Load fills the mounts that are Loaded. It gets a container that runs first, with each of them writable at its LoadDir.
	Load func(loader Container) error
}

// SharedMemory is the size of /dev/shm. What is there counts as memory, so an engine's default could fill a small limit.
func (s Spec) SharedMemory() int64 { return s.Memory / 32 }

// MountKind says where a mount's content comes from.
type MountKind int

// The kinds of mount.
const (
	Bind    MountKind = iota // Source on the host, without what is mounted below it
	Tmpfs                    // in memory, of Size bytes. It hides nothing: Podman copies into it what it covers
	Overlay                  // mounted by the engine, with Source as its options
	Volume                   // a new volume named Source, which goes with the container
	Kept                     // the KeptVolume named Source, which stays
)

// Mount is one file or directory in a container.
type Mount struct {
	Kind           MountKind
	Source, Target string
	Writable       bool
	Size           int64
	// Inherit gives a new volume the content and mode that the image has at Target.
	Inherit bool
	// Loaded marks a volume for Spec.Load.
	Loaded bool
}

// Image is an entry of an image store.
type Image struct {
	ID, Name string
	OS, Arch string
	Size     int64
	Created  int64 // Unix seconds
	// Volumes lists the paths at which the engine would mount writable storage unasked.
	Volumes []string
	// These are what the image would run with.
	User, Dir  string
	Entrypoint []string
	Command    []string
	Env        []string
	Health     Health
}

// Health is a check that a container is ready, as a Dockerfile or Compose describes it. Zeros are Docker's defaults.
type Health struct {
	// Test starts with CMD, CMD-SHELL or NONE. If it is empty there is no check.
	Test                           []string
	Interval, Timeout, StartPeriod time.Duration
	Retries                        int
}

// Build describes an image to build.
type Build struct {
	Name       string
	Context    io.Reader // a tar archive
	Dockerfile string    // its name in the archive; empty is "Dockerfile"
	// Source is the text of that file if a user wrote it. It is then built as `docker build` would, with the user's credentials.
	// Paddock's own Dockerfiles start from the id of a local image, and any builder can build them.
	Source  string
	Args    map[string]string
	Target  string
	Network string
	// Proxy is used unless the engine's own settings name one.
	Proxy Proxy
	// Platform is one such as "linux/amd64", or "" for the engine's own.
	Platform string
}

// Commit describes an image that is made by running a program on another, as root and with a network.
// Unlike a build, the program can be told things that the engine does not store.
type Commit struct {
	Name string
	Base Image
	Arch string
	// Files is a tar archive, which is unpacked at the root.
	Files io.Reader
	// Command must end when its input closes.
	Command      []string
	Dir, Network string
	// Proxy is as in a Build.
	Proxy        Proxy
	Owner, Scope string
	// Work talks to the program. If it returns nil, the container's files become the image.
	Work func(running Container, proxies Proxies) error
}

// Proxy has the addresses of HTTP_PROXY and HTTPS_PROXY, and the hosts of NO_PROXY.
type Proxy struct{ HTTP, HTTPS, Except string }

// Proxies are those that the user has set for the engine's builds.
type Proxies struct {
	Env map[string]string
	// Hidden is what no output may repeat.
	Hidden []string
}
