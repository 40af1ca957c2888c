package store

// Verdict is what Paddock's own run of a verify command says of a change.
type Verdict string

// The verdicts.
const (
	// Passed is a change that passes, and does not weaken what checks it.
	Passed Verdict = "passed"
	// Suspect passes only with its own changes to the tests or their set-up, or leaves them weaker.
	Suspect Verdict = "suspect"
	Failing Verdict = "failed"
	NotRun  Verdict = "not_run"
)

// Verification is the result of a verify command. ExitCode is nil if it could not run, and Output says why.
type Verification struct {
	Command  string `json:"command"`
	ExitCode *int   `json:"exitCode"`
	Output   string `json:"output"`
	// Verdict and Before are missing only in what format 1 stored.
	Verdict Verdict `json:"verdict,omitempty"`
	Before  *Before `json:"before,omitempty"`
	// Reason explains a verdict of Suspect or NotRun, and Files names the suspect files.
	Reason string   `json:"reason,omitempty"`
	Files  []string `json:"files,omitempty"`
	// Repairs counts how often the delegate was sent back before this result.
	Repairs int `json:"repairs,omitempty"`
}

// Before is how a verify command ends without the change. ExitCode is nil if that is not known.
type Before struct {
	ExitCode *int `json:"exitCode"`
}

// Try is one delegate's work on a delegation, in a working copy of its own, with its repairs.
type Try struct {
	Number  int    `json:"try"`
	Backend string `json:"backend"`
	Model   string `json:"model"`
	// Ending is empty while it runs.
	Ending  string   `json:"ending,omitempty"`
	Verdict Verdict  `json:"verdict,omitempty"`
	Repairs int      `json:"repairs"`
	Turns   int      `json:"turns"`
	Usage   *Usage   `json:"usage,omitempty"`
	CostUSD *float64 `json:"cost_usd"`
	// Kept is set for the one whose changes and conversation the session has.
	Kept bool `json:"kept,omitempty"`
	// NewConversation is set if it began a conversation of its own, in a session that had one.
	NewConversation bool `json:"anew,omitempty"`
}
