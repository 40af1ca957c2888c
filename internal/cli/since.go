package cli

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// parseSince reads an age such as 7d, 2w or 36h, or a date, which starts at local midnight.
func parseSince(value string, now time.Time) (time.Time, error) {
	value = strings.ToUpper(strings.TrimSpace(value))
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if date, err := time.ParseInLocation(layout, value, time.Local); err == nil {
			return date, nil
		}
	}
	for unit, days := range map[string]int{"D": 1, "W": 7} {
		number, hasUnit := strings.CutSuffix(value, unit)
		if count, err := strconv.ParseUint(number, 10, 16); hasUnit && err == nil {
			return now.AddDate(0, 0, -days*int(count)), nil
		}
	}
	age, err := time.ParseDuration(strings.ToLower(value))
	if err != nil || age < 0 {
		return time.Time{}, errors.New("give an age such as 7d, 2w or 12h, or a date such as 2026-01-31")
	}
	return now.Add(-age), nil
}

// addSince adds --since, which leaves the time as it is unless it is given.
func addSince(command *cobra.Command, since *time.Time, what string) {
	help := "only the " + what + " since this `time`: an age such as 7d, or a date"
	command.Flags().Func("since", help, func(value string) (err error) {
		*since, err = parseSince(value, time.Now())
		return err
	})
}
