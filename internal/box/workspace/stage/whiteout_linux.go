package stage

import "syscall"

// whiteout makes the file that hides its namesake in an overlay's lower layers. Any user may.
func whiteout(path string) error { return syscall.Mknod(path, syscall.S_IFCHR, 0) }
