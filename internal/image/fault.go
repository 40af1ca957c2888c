package image

import "errors"

// A KeyError is a failure that the policy's key with that name can mend.
type KeyError struct {
	Key string
	error
}

func (e KeyError) Unwrap() error { return e.error }

// A guestError is a failure to compile the guest, which no key of the policy can mend.
type guestError struct{ error }

func (e guestError) Unwrap() error { return e.error }

// blame marks an error, if there is one that the policy can have caused.
func blame(key string, err error) error {
	if err == nil || errors.As(err, new(guestError)) {
		return err
	}
	return KeyError{Key: key, error: err}
}
