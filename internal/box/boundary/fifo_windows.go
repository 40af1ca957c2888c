package boundary

// makeFIFO has nothing to do: no Windows file system holds one.
func makeFIFO(string) error { return nil }
