// Package guest is the program inside a sandbox. As PID 1 it serves the host's calls on its standard
// input and output, and exits when they close, which ends the container.
//
// It is no part of the boundary: the kernel confines the guest as it does the commands.
//
// This package reads the command line and dispatches the calls. The work is in its folders:
//
//	process     commands: start, limit, reap, kill
//	filetools   read, list, find, grep, write and edit
//	network     the resolver and the listeners that lead to the host's proxy
//	transfer    archives in and out, and a mirror's updates
//	tracking    what commands have changed
//	git         git's settings, and a stand-in for Git LFS
//	inspect     the container as seen from inside, for the host's checks
//	install     what an image needs to be a sandbox's
//	setup       the commands of image.setup
//	threads     the guest's own threads
package guest
