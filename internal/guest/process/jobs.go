//go:build linux

package process

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/wire"
)

const (
	// tick is the unit in which the kernel counts a process's time.
	tick      = 10 * time.Millisecond
	jobsEvery = 100 * time.Millisecond
	// idleShare is the part of the time, one in so many, that a server with nothing to do may use.
	idleShare = 20
)

// WatchJobs looks at the processes that earlier calls left running, for a time or until they have all ended.
func (r *Runner) WatchJobs(ctx context.Context, watch time.Duration) (jobs wire.JobsSeen) {
	started := time.Now()
	before, running := r.processes.jobsTime()
	jobs.Running = running
	for running && time.Since(started) < watch && ctx.Err() == nil {
		time.Sleep(jobsEvery)
		var used time.Duration
		used, running = r.processes.jobsTime()
		jobs.Busy = !running || (used-before).Abs() > time.Since(started)/idleShare
	}
	return jobs
}

// jobsTime returns the processor time that those processes and their finished children have used.
func (p *processes) jobsTime() (used time.Duration, running bool) {
	p.mu.Lock()
	last := p.serviceTag
	p.mu.Unlock()
	for pid, tag := range tagged() {
		if tag >= last || commandOf(pid) == "" {
			continue
		}
		running = true
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // it may just have ended
		afterName := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		const firstTime, afterTimes = 11, 15
		if len(afterName) < afterTimes {
			continue
		}
		for _, field := range afterName[firstTime:afterTimes] {
			ticks, _ := strconv.Atoi(field)
			used += time.Duration(ticks) * tick
		}
	}
	return used, running
}
