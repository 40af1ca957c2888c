// Package wire is the protocol between Paddock and its guest.
//
// The container's standard input and output carry one yamux session, on which either side can open
// a stream. A call is one stream: a Request, data frames in either direction, and a Reply.
// The host cancels a call by closing its half of the stream.
package wire

import (
	"errors"
	"time"
)

// Where Paddock keeps its own files in a container.
const (
	GuestPath = "/.paddock/guest"
	// Self runs the guest as a command, even if a root user has replaced its file.
	Self    = "/proc/self/exe"
	HomeDir = "/.paddock/home"
	LogDir  = "/.paddock/logs"
	// AttachmentDir has the files that the caller has attached.
	AttachmentDir = "/.paddock/attachments"
	// SetupDir is where image.setup has the project's files, and runs.
	SetupDir = "/.paddock/setup"
	// InstalledDir has what setup left there, if it had the project's sources. SetupDir then leads to ProjectLink,
	// and that to the project, so that a path which a tool has noted during setup finds the files of today.
	InstalledDir = "/.paddock/installed"
	ProjectLink  = HomeDir + "/.paddock-project"
	// VolumeDir holds empty directories, numbered from 0, that anyone may write.
	// A new volume that is mounted on one takes that mode.
	VolumeDir = "/.paddock/volumes"
)

// Hosts is the content of /etc/hosts.
const Hosts = "127.0.0.1 localhost\n::1 localhost\n"

// ProxyAddress is where the guest listens, on the container's loopback.
// Each stream that it opens is a connection to that, or a CONNECT of its own for one of its Routes.
const ProxyAddress = "127.0.0.1:31280"

// LocalURL is where a sandbox's Config.Local answers.
const LocalURL = "http://" + ProxyAddress

const (
	// MaxText bounds the text of any tool result.
	MaxText = 48 << 10
	// FileTimeout bounds the time of any call but a command.
	FileTimeout = time.Minute
	// ClockGrain is how long after a change a file can change again and keep its timestamp.
	ClockGrain = 20 * time.Millisecond
	// Volumes is the number of directories in VolumeDir.
	Volumes = 2
)

// Request is one call. Exactly one field is set.
type Request struct {
	Hello *Hello `json:",omitempty"`
	Exec  *Exec  `json:",omitempty"`
	Shell *Shell `json:",omitempty"`
	Read  *Read  `json:",omitempty"`
	List  *List  `json:",omitempty"`
	Find  *Find  `json:",omitempty"`
	Grep  *Grep  `json:",omitempty"`

	Write   *Write        `json:",omitempty"`
	Edit    *Edit         `json:",omitempty"`
	Survey  *Survey       `json:",omitempty"`
	Measure *Measure      `json:",omitempty"`
	Fetch   *Fetch        `json:",omitempty"`
	Unpack  *Unpack       `json:",omitempty"`
	Update  *MirrorUpdate `json:",omitempty"`
	Track   *Track        `json:",omitempty"`
	Content *Content      `json:",omitempty"`
	Peek    *Peek         `json:",omitempty"`
	KillAll *KillAll      `json:",omitempty"`
	Strays  *Strays       `json:",omitempty"`
	Page    *Page         `json:",omitempty"`
	Jobs    *Jobs         `json:",omitempty"`

	Packages     *Packages     `json:",omitempty"`
	Routes       *Routes       `json:",omitempty"`
	Server       *Server       `json:",omitempty"`
	Ready        *Ready        `json:",omitempty"`
	Connect      *Connect      `json:",omitempty"`
	Unprivileged *Unprivileged `json:",omitempty"`
	Listening    *Listening    `json:",omitempty"`
	Become       *Become       `json:",omitempty"`
}

// Hello is the first call. It prepares the home directory, and checks that the working directory can be read.
type Hello struct {
	// MaxFile bounds the size of a file that any process writes from then on.
	MaxFile uint64
	// MaxProcesses, if set, bounds the processes and threads of the guest's user.
	MaxProcesses uint64
	// CPUs, if set, is how many processors commands see. They are the engine's from number FirstCPU on, counted in a circle.
	CPUs, FirstCPU int
	// Scratch is set for a container with a writable root.
	// Its guest is root, and runs all else as User: "name", "uid" or "uid:gid".
	Scratch bool
	User    string
	// Helper is set for a container that only serves Paddock's own calls. It needs no preparation.
	Helper bool
	// Caches lists the directories in the project that are none of its own. A survey never enters them.
	Caches []string `json:",omitempty"`
	// Project, if set, is where ProjectLink leads.
	Project string `json:",omitempty"`
	// Git is what git in the sandbox takes over from the user's.
	Git GitSettings
	// Inspect, if set, asks what the container really got.
	Inspect *Inspect `json:",omitempty"`
}

// Become replaces the User of a Hello that has Scratch set.
type Become struct{ User string }

// GitSettings is the content of git's files in the home directory.
type GitSettings struct {
	Config, Ignore, Attributes string
	// LFS is set if the repository uses Git LFS. The guest then stands in for that, whatever its own settings name.
	LFS bool
	// Replacing lists the repositories whose refs put a stub in place of hidden files. Their clones must do so too.
	Replacing []string `json:",omitempty"`
	// Sparse lists the git directories whose patterns keep hidden paths out of a checkout.
	Sparse []string `json:",omitempty"`
}

// Exec runs a program, and streams its input and output.
type Exec struct {
	Args    []string
	Timeout time.Duration // 0 is none
	// Env is added to the guest's. User replaces that of Hello.
	Env  []string
	User string
	// Service returns at once, and keeps the program and all that came before it from counting as strays.
	Service bool
	// Terminal, if set, runs it on one of that size. Without Args it runs a shell.
	Terminal *TerminalSize `json:",omitempty"`
}

// TerminalSize is in characters. Among the input of an Exec, a Message frame with one resizes its terminal.
type TerminalSize struct{ Columns, Rows uint16 }

// Shell runs a script, and replies with the head and tail of its output.
type Shell struct {
	Script     string
	Timeout    time.Duration // 0 is none
	Background bool
	// Room, if set, is about the most bytes that the reply may have.
	Room int `json:",omitempty"`
	// Env is added to the guest's.
	Env []string `json:",omitempty"`
	// Live also sends all of the output as it comes.
	Live bool `json:",omitempty"`
	// Tests is set if the script runs tests.
	Tests *Tests `json:",omitempty"`
}

// Read replies with numbered lines of a file, from line Offset on.
type Read struct {
	Path          string
	Offset, Limit int
}

// Content streams all of a file's text, as Edit would see it. A file that cannot be read has none.
type Content struct{ Path string }

// List replies with the entries of a directory.
type List struct{ Path string }

// Find replies with the files under Path that match a glob.
type Find struct{ Pattern, Path string }

// Grep replies with the lines under Path that match a regular expression.
type Grep struct{ Pattern, Path, Glob string }

// Strays replies with the command line of each process that earlier calls left running, and may end them.
type Strays struct{ Kill bool }

// Jobs watches the same processes for a time, or until they have all ended.
type Jobs struct{ Watch time.Duration }

// JobsSeen answers Jobs. Running is set if there were any, and Busy if they worked or ended meanwhile.
type JobsSeen struct{ Running, Busy bool }

// Page replies with the text at a URL, which it gets through the proxy.
type Page struct{ URL string }

// ErrNoShell is the one Error of a Reply that the host tells from others.
var ErrNoShell = errors.New("this sandbox's image has no shell; use read_file, list_dir, find_files and grep")

// Reply ends a call.
type Reply struct {
	Error string `json:",omitempty"`
	Text  string `json:"-"`
	Exit  Exit   `json:",omitzero"`
	Size  int64  `json:",omitempty"`
	// Quiet answers a Measure of a tracked overlay: nothing has changed since the last Survey of what has.
	Quiet bool     `json:",omitempty"`
	Jobs  JobsSeen `json:",omitzero"`
	// Report answers a Hello that has Inspect.
	Report *Report `json:",omitempty"`
}

// Exit says how a command ended.
type Exit struct {
	Code        int    // 128+n after signal n
	Signal      string `json:",omitempty"`
	TimedOut    bool   `json:",omitempty"`
	OutOfMemory bool   `json:",omitempty"`
}
