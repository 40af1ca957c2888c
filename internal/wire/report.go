package wire

// NoNewPrivileges is an argument of the guest's. It then forbids new privileges itself, for an engine that cannot.
const NoNewPrivileges = "no-new-privileges"

// Inspect asks for a Report in the reply to a Hello.
type Inspect struct {
	// Targets are the paths at which the host expects a mount. Dirs are those of them whose identity it wants.
	Targets, Dirs []Path
	// SpareProcesses, if set, is for a container whose cgroup has no limit on processes that is at least as strict.
	// The guest's user may then have that many more than the whole machine has now.
	SpareProcesses int64
}

// Report is what a container really got, as its guest reads it before any command has run.
type Report struct {
	// BootID names the running kernel, and Network the container's network namespace in it.
	BootID, Network string
	// GVisor is set if gVisor stands between the container and the kernel. It hides that kernel's limits and filters.
	GVisor bool
	// RealRoot is set if the kernel takes the guest's user for root, and not for an ordinary user in a namespace.
	RealRoot bool
	// Capabilities has a bit for each one that the guest holds or could gain.
	Capabilities             uint64
	NoNewPrivileges, Seccomp bool
	// Interfaces names the network interfaces that are up, apart from loopback.
	Interfaces []string
	// Mounts leaves out those that lie under another, and so cannot be reached.
	Mounts []Mount
	Limits Limits
}

// Mount is one of a container's mounts.
type Mount struct {
	// Path is as Inspect spells it, even if that leads through a symlink of the image.
	Path     Path
	Type     string
	ReadOnly bool `json:",omitempty"`
	// Device and Inode are set for the Dirs of Inspect.
	Device, Inode uint64 `json:",omitempty"`
}

// Limits are the strictest that hold for a container. Zero is none.
type Limits struct {
	Memory    int64
	CPUs      float64
	Processes int64
	// UserProcesses counts all the processes of the guest's user, in any container.
	UserProcesses int64
}
