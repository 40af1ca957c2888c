//go:build !linux

package stage

import "errors"

func whiteout(string) error { return errors.New("an overlay needs a Linux host") }
