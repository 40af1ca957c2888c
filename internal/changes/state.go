package changes

import (
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// State is a layer's record. Its JSON is the stored format.
type State struct {
	Format  int       `json:"format"`
	Project wire.Path `json:"project"`
	// Staging is how the latest container got the layer: "overlay", "mirror" or "copy".
	Staging   string           `json:"staging,omitempty"`
	Protect   []policy.Pattern `json:"protect,omitempty"`
	Unprotect []policy.Pattern `json:"unprotect,omitempty"`
	// Reached lists what protected paths led to when the latest container started.
	Reached []wire.Path `json:"reached,omitempty"`
	// Checks lists the changed files that the latest verify command runs or reads. A review flags them.
	Checks []wire.Path `json:"checks,omitempty"`

	// Check is the latest verdict, and what it is about.
	Check *Checked `json:"check,omitempty"`
	// Repair is set while the changes are with their delegate, to be fitted to others.
	Repair *repair `json:"repair,omitempty"`
	// Since is when the latest container got its view of the project.
	// Unsettled is set until its last change has been recorded.
	Since     time.Time `json:"since"`
	Unsettled bool      `json:"unsettled,omitempty"`
	// Git names the user's commit and index at that time. An apply or an undo empties it.
	Git string `json:"git,omitempty"`

	// Files is sorted by path.
	Files []File `json:"files"`
	Unlisted
	// Covered is only in format 1. It lists the paths at which the overlay hid whatever the project had.
	Covered []wire.Path `json:"covered,omitempty"`
	// Log names the file that holds later updates, while a container runs.
	Log string `json:"log,omitempty"`

	// Revision names the delegate's work so far, and Shown is the last one that a reviewer saw.
	Revision string `json:"revision,omitempty"`
	Shown    string `json:"shown,omitempty"`
	// Applying is the journal of an apply or an undo that has not finished, and ApplyingIn the inode of its project.
	Applying   []step `json:"applying,omitempty"`
	ApplyingIn uint64 `json:"applying_in,omitempty"`
	// Applies holds those that can be undone, the oldest first.
	Applies []pastApply `json:"applies,omitempty"`
}

// Unlisted sums up the changes that are not for review.
type Unlisted struct {
	// Ignored counts the changed files that the project's ignore rules leave out.
	Ignored int `json:"ignored,omitempty"`
	// LeftOut names them. A directory with many stands for all of its own, and ends in a slash.
	LeftOut []wire.Path `json:"left_out,omitempty"`
	// GitDirs lists the .git directories that changed.
	GitDirs []wire.Path `json:"git_dirs,omitempty"`
}

func (u Unlisted) equal(other Unlisted) bool {
	return u.Ignored == other.Ignored && slices.Equal(u.LeftOut, other.LeftOut) && slices.Equal(u.GitDirs, other.GitDirs)
}

// File is a path that the delegate touched.
type File struct {
	Path wire.Path `json:"path"`
	// Base is what the delegate started from, or what was last applied.
	Base Version `json:"base,omitzero"`
	Ours Version `json:"ours,omitzero"`
	// Perm is the permissions that the file has in the sandbox, if only its owner may read it.
	Perm fs.FileMode `json:"perm,omitempty"`
	// Conflict is set if the base is unknown, since the user changed the file first.
	Conflict bool `json:"conflict,omitempty"`
	// Problem says why the file can never be applied.
	Problem string `json:"problem,omitempty"`
	// MovedTo is where a deleted file's content went, if that is not for review.
	MovedTo wire.Path `json:"moved_to,omitempty"`
	// Private marks ignored output and git's data, which only the next container gets.
	Private bool `json:"private,omitempty"`
	Applied bool `json:"applied,omitempty"`

	// InProject is set if the project had the delegate's version already when the latest container started.
	// The change is kept all the same: the user may only be on another branch.
	InProject bool `json:"met,omitempty"`
	// Blocked is set if the latest container does not have the change, since the project has something else in its way.
	Blocked bool `json:"aside,omitempty"`

	// Rejected is set in mode read-write for a change that could not be written to the project, or was undone.
	// It can still be reviewed, until the next container starts without it.
	Rejected bool `json:"rejected,omitempty"`

	// Unreviewed is set if it has changed since a review, and ShownAs is what the last one said of it.
	Unreviewed bool   `json:"unreviewed,omitempty"`
	ShownAs    Status `json:"shown_as,omitempty"`
}

// Pending reports whether the file is a change that has not been applied.
func (f File) Pending() bool {
	return !f.Private && (f.Base != f.Ours || f.Conflict || f.Problem != "")
}

// blank reports whether the entry says nothing, as for a file that the delegate made and removed again.
func (f File) blank() bool {
	return !f.Pending() && !f.Private && !f.Applied && f.Ours.Mode == patch.Absent
}

// Version is a file's mode and content. The zero value is no file.
type Version struct {
	Mode patch.Mode `json:"mode,omitempty"`
	Hash string     `json:"hash,omitempty"`
}

// byPath indexes the files.
func (s *State) byPath() map[wire.Path]File {
	files := make(map[wire.Path]File, len(s.Files))
	for _, f := range s.Files {
		files[f.Path] = f
	}
	return files
}

// setFiles is the reverse of byPath.
func (s *State) setFiles(files map[wire.Path]File) {
	s.Files = make([]File, 0, len(files))
	for _, file := range slices.Sorted(maps.Keys(files)) {
		s.Files = append(s.Files, files[file])
	}
}

// upgrade brings a record of format 1 to format 2. That tracked a review for all files together.
func (s *State) upgrade() {
	if s.Format == 1 && s.Shown != "" && s.Shown != s.Revision {
		for i := range s.Files {
			s.Files[i].Unreviewed = true
		}
	}
	s.Format = format
}
