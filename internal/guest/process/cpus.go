//go:build linux

package process

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// limitCPUs keeps the guest, and so every command, to some of the engine's processors. Programs count those to decide how
// many jobs to start, and few look at the quota. It is no boundary: a command can undo it, and the quota still holds.
func limitCPUs(count, first int) error {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // where that fails, there is none to choose from
	if count == 0 || count >= allowed.Count() {
		return nil
	}
	chosen := chooseCPUs(allowed, count, first)
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = unix.SchedSetaffinity(id, &chosen) // a runtime that refuses costs only speed
	}
	// Python's os.cpu_count ignores the affinity, but from 3.13 on obeys this.
	if os.Getenv("PYTHON_CPU_COUNT") != "" {
		return nil
	}
	return os.Setenv("PYTHON_CPU_COUNT", strconv.Itoa(count))
}

// chooseCPUs takes count of the allowed processors, from the one at that position on, in a circle.
func chooseCPUs(allowed unix.CPUSet, count, first int) (chosen unix.CPUSet) {
	var numbers []int
	for number := 0; len(numbers) < allowed.Count(); number++ {
		if allowed.IsSet(number) {
			numbers = append(numbers, number)
		}
	}
	for i := range count {
		chosen.Set(numbers[(first+i)%len(numbers)])
	}
	return chosen
}
