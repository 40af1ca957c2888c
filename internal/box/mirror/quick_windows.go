package mirror

// unchanged cannot tell here. A listing brings each file's facts with it, so it is the quick way.
func unchanged(string, folder) bool { return false }
