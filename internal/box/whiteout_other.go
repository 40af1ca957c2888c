//go:build !linux

package box

import "errors"

func whiteout(string) error { return errors.New("an overlay needs a Linux host") }
