//go:build linux

// Package threads keeps the guest's threads few, and starts them in advance.
// At the container's limit on processes Go cannot start a thread, and dies.
package threads

import (
	"runtime"
	"sync"
)

const (
	// FileCalls bounds the file tools that run at once, and so the threads that they block.
	FileCalls = 2
	maxProcs  = 4
	// spareThreads covers every goroutine that can sit in a system call at one time.
	spareThreads = maxProcs + FileCalls*(maxProcs+1) + 6
)

// Processors is how many a search may use. All else runs on one: waking another thread costs more than a call's own work.
var Processors = min(runtime.GOMAXPROCS(0), maxProcs)

var searches struct {
	sync.Mutex
	running int
}

// UseAllProcessors lets the guest use them until the returned function is called.
func UseAllProcessors() (done func()) {
	count := func(change int) {
		searches.Lock()
		defer searches.Unlock()
		searches.running += change
		if searches.running > 0 {
			runtime.GOMAXPROCS(Processors)
		} else {
			runtime.GOMAXPROCS(1)
		}
	}
	count(1)
	return func() { count(-1) }
}

// Reserve starts all the threads that the guest will need. Go keeps idle threads for good.
func Reserve() {
	runtime.GOMAXPROCS(1)
	var all sync.WaitGroup
	all.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			all.Done()
			all.Wait()
		}()
	}
	all.Wait()
}
