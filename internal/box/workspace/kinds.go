package workspace

import (
	"cmp"
	"slices"
	"strings"
)

// The names of the kinds of workspace.
const (
	ScratchKind = "scratch"
	BindKind    = "bind"
	OverlayKind = "overlay"
	MirrorKind  = "mirror"
	CopyKind    = "copy"
)

// A kind is a line of the table.
type kind struct {
	name string
	// objection says why the kind cannot serve a site now, or returns "".
	objection func(*Site) string
	open      func(*Site) Workspace
}

// kinds is in the order of preference. The last one serves every site.
var kinds = []kind{
	{ScratchKind, objectionToScratch, newScratch},
	{BindKind, objectionToBind, newBind},
	{OverlayKind, objectionToOverlay, newOverlay},
	{MirrorKind, objectionToMirror, newMirror},
	{CopyKind, func(*Site) string { return "" }, newCopy},
}

// choose makes the first kind that can serve the site's workspace, unless it is that already.
func (s *Site) choose() {
	var objections []string
	for _, k := range kinds {
		if objection := k.objection(s); objection != "" {
			objections = append(objections, "no "+k.name+": "+objection)
			continue
		}
		if k.name != s.chosen {
			s.chosen = k.name
			s.workspace = k.open(s)
			s.host.Log.Debug("chose a workspace", "dir", s.asked.Dir, "mode", s.asked.Policy.Mode,
				"asked", cmp.Or(s.asked.Workspace, s.asked.Staging, "auto"), "chosen", k.name,
				"reason", strings.Join(objections, "; "))
		}
		return
	}
}

// Choice is the kind of workspace that a site has, and why.
type Choice struct{ Kind, Reason string }

// Choice returns the choice as it stands now.
func (s *Site) Choice() Choice {
	choice := Choice{Kind: s.chosen}
	switch s.chosen {
	case BindKind, OverlayKind:
		choice.Reason = "the engine shares this machine's kernel and files"
		if s.asked.Workspace == BindKind || s.asked.Staging == s.chosen {
			choice.Reason = "the settings ask for it"
		}
	case MirrorKind:
		choice.Reason = s.noOverlays
	case CopyKind:
		choice.Reason = strings.Join(slices.Compact([]string{s.noOverlays, s.mirrors.Objection}), ", and ")
	}
	return choice
}
