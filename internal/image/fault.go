package image

// A KeyError is a failure that the policy's key with that name can mend.
type KeyError struct {
	Key string
	error
}

func (e KeyError) Unwrap() error { return e.error }

// blame marks an error, if there is one.
func blame(key string, err error) error {
	if err == nil {
		return nil
	}
	return KeyError{Key: key, error: err}
}
