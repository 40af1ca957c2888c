package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock/paddock/internal/eval"
	"github.com/paddock/paddock/internal/text"
)

const exitInfrastructure = 3

type evalFlags struct {
	eval.Options
	minPassRate float64
	baseline    string
}

func (a *app) eval() *cobra.Command {
	var f evalFlags
	command := &cobra.Command{
		Use:     "eval DIR",
		Short:   "Measure models on tasks, in containers",
		Long:    "Measure models on a directory of Harbor tasks, or on a file of tasks for your own repository.",
		Example: "  paddock eval evals --backend local --backend deepseek --repeat 3 --min-pass-rate 0.8",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			f.Suite = args[0]
			return a.evaluate(command.Context(), f)
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&f.Backends, "backend", nil, "a backend, or backend/model; give it once for each")
	flags.StringVar(&f.Agent, "agent", "builtin", "builtin, claude, codex; or oracle or nop, to check the suite")
	flags.StringArrayVar(&f.Only, "task", nil, "run only the tasks that match this `glob`")
	flags.IntVar(&f.Repeat, "repeat", 1, "attempts at each task")
	flags.IntVar(&f.Parallel, "parallel", 4, "trials at once")
	flags.IntVar(&f.MaxTurns, "max-turns", defaultTurns, "model turns in a trial")
	flags.Float64Var(&f.MaxCostUSD, "max-budget-usd", 0, "stop once all trials together have cost this much")
	flags.Float64Var(&f.minPassRate, "min-pass-rate", 0, "exit with 1 if a backend passes less than this share, such as 0.8")
	flags.StringVar(&f.baseline, "baseline", "", "exit with 1 if a task regressed since this results.json")
	flags.StringVar(&f.OutDir, "out-dir", "eval-results", "where the reports go")
	flags.BoolVar(&f.Resume, "resume", false, "finish the run in --out-dir")
	flags.BoolVar(&f.Strict, "strict", false, "end the agent's processes before verification")
	flags.StringArrayVar(&f.AllowHosts, "allow-host", nil, "let tasks that ask for it reach this host")
	flags.BoolVar(&f.AllowPublic, "allow-public", false, "let tasks reach the public hosts that they ask for")
	flags.StringArrayVar(&f.Env, "env", nil, "let tasks that ask for it have this variable")
	_ = command.RegisterFlagCompletionFunc("backend", a.completeBackend)
	command.AddCommand(&cobra.Command{Use: "init", Short: "Write an example file of tasks for this repository", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		path, err := eval.WriteExample(".")
		if err == nil {
			fmt.Fprintf(a.out, "Wrote %[1]s\nNext: paddock eval %[1]s\n", path)
		}
		return err
	}})
	return command
}

func (a *app) evaluate(ctx context.Context, f evalFlags) (err error) {
	var baseline *eval.Results
	if !(f.minPassRate >= 0 && f.minPassRate <= 1) {
		return usage(errors.New("--min-pass-rate is a share from 0 to 1, such as 0.8"))
	} else if f.baseline != "" {
		if baseline, err = eval.ReadBaseline(f.baseline); err != nil {
			return usage(fmt.Errorf("--baseline: %w", err))
		}
	}
	board := &board{app: a, live: term.IsTerminal(int(os.Stderr.Fd())) && a.host.Env.Get("CI") == "" && a.host.Env.Get("TERM") != "dumb"}
	f.Progress, f.Watch = board.say, board.watch
	f.Host = a.host
	run, err := eval.New(ctx, a.manager, f.Options)
	if err != nil {
		return usage(err)
	}
	defer run.Close()
	results, cut := run.Execute(ctx)
	board.erase()
	results.Gate(f.minPassRate, baseline)
	if err := run.Report(results); err != nil {
		return exitError{exitInfrastructure, err}
	}
	var rows []string
	for _, row := range results.Table() {
		rows = append(rows, strings.Join(row, "\t"))
	}
	a.table(rows)
	for _, problem := range results.Problems() {
		fmt.Fprintln(a.out, problem)
	}
	a.progress("Report: " + filepath.Join(f.OutDir, "report.html"))
	switch {
	case ctx.Err() != nil:
		return cut
	case errors.Is(cut, eval.ErrBudget):
		return exitError{exitFailed, cut}
	case cut != nil || results.Summary.Errors > 0:
		return exitError{exitInfrastructure, cut}
	case len(results.Summary.Missed) > 0:
		return exitError{code: exitFailed}
	}
	return nil
}

// A board prints a line for each trial that ends. On a terminal it keeps the totals and the running trials below those.
type board struct {
	*app
	live  bool
	mu    sync.Mutex
	lines []string
	drawn int
}

func (b *board) say(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.redraw(line)
}

func (b *board) watch(s eval.State) {
	const barWidth, maxRunning = 24, 8
	b.mu.Lock()
	defer b.mu.Unlock()
	done, line := s.Passed+s.Failed+s.Errors, ""
	if t := s.Ended; t != nil {
		line = fmt.Sprintf("[%d/%d] %-6s %s", done, s.Total, t.Outcome, text.Line(fmt.Sprintf("%s · %s · %.1f s %s", t.Task, t.Backend, t.Seconds, t.Notes()), 600))
	}
	filled := barWidth * done / s.Total
	b.lines = []string{fmt.Sprintf("%s%s %d/%d · %d passed · %d failed · %s · $%.4f", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), done, s.Total, s.Passed, s.Failed, text.Count(s.Errors, "error"), s.SpentUSD)}
	for _, name := range s.Running[:min(len(s.Running), maxRunning)] {
		b.lines = append(b.lines, "  "+text.Line(name, 200))
	}
	b.redraw(line)
}

func (b *board) redraw(above string) {
	if b.erase(); above != "" {
		b.progress(above)
	}
	if b.live && len(b.lines) > 0 {
		// With wrapping off, each line takes one row, however narrow the terminal.
		fmt.Fprint(os.Stderr, "\x1b[?7l"+strings.Join(b.lines, "\n")+"\n\x1b[?7h")
		b.drawn = len(b.lines)
	}
}

func (b *board) erase() {
	if b.drawn > 0 {
		fmt.Fprintf(os.Stderr, "\x1b[%dA\x1b[J", b.drawn)
		b.drawn = 0
	}
}
