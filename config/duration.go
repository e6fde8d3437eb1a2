package config

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const (
	day     = 24 * time.Hour
	century = 36500 * day
)

// ParseDuration is [time.ParseDuration] with days too, in any letter case.
func ParseDuration(s string) (time.Duration, error) {
	s = strings.ToLower(strings.ReplaceAll(s, " ", ""))
	count, rest, found := strings.Cut(s, "d")
	if days, err := strconv.ParseFloat(count, 64); found && err == nil && days >= 0 && days <= float64(century/day) {
		d, err := time.ParseDuration(cmp.Or(rest, "0"))
		return time.Duration(days*float64(day)) + d, err
	}
	return time.ParseDuration(s)
}

// Span words a duration with no unit that is zero.
func Span(d time.Duration) string {
	if d > day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

func duration(least, most time.Duration) parser[time.Duration] {
	return func(s string) (time.Duration, error) {
		d, err := ParseDuration(s)
		if err != nil || d < least || d > most {
			return 0, fmt.Errorf("is not a duration with a unit, from %v to %v", Span(least), Span(most))
		}
		return d, nil
	}
}

// limits reads two durations. A bare number counts minutes.
func limits(s string) (Limits, error) {
	var times []time.Duration
	for text := range strings.FieldsFuncSeq(s, func(r rune) bool { return strings.ContainsRune(",;/ ", r) }) {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "m"
		}
		d, err := duration(0, 365*24*time.Hour)(text)
		if err != nil {
			times = nil
			break
		}
		times = append(times, d)
	}
	if len(times) != 2 || times[0] > times[1] {
		return Limits{}, errors.New("is not two times, the shorter first, such as 90m,24h or in minutes 90,1440")
	}
	return Limits{times[0], times[1]}, nil
}
