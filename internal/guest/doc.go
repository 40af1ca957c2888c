// Package guest is the program inside a sandbox. As PID 1 it serves the host's calls on its standard
// input and output, and exits when they close, which ends the container.
//
// It is no part of the boundary: the kernel confines the guest as it does the commands.
package guest
