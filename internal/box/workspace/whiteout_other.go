//go:build !linux

package workspace

import "errors"

func whiteout(string) error { return errors.New("an overlay needs a Linux host") }
