// Package startup holds garbage collection back for the first moments of a program that imports it. The libraries' initialization
// would set off a cycle, which costs an eighth of the time that a status line or a server's start takes.
package startup

import (
	"runtime/debug"
	"time"
)

func init() {
	usual := debug.SetGCPercent(400)
	time.AfterFunc(100*time.Millisecond, func() { debug.SetGCPercent(usual) })
}
