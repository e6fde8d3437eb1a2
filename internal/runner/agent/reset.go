package agent

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a reset can be worded in any zone
)

// How long an account is parked when its agent does not say, and at most.
const (
	briefPause   = 5 * time.Minute
	longPause    = time.Hour
	longestPause = 8 * 24 * time.Hour
)

var (
	epochPattern = regexp.MustCompile(`\|(\d{10})\b`)
	spanPattern  = regexp.MustCompile(`(\d+) (day|hour|minute|second)`)
	clockPattern = regexp.MustCompile(`(?i)(?:resets|again at) (?:([a-z]{3}) (\d+)(?:st|nd|rd|th)?,? (?:\d{4} )?(?:at )?)?(\d+)(?::(\d\d))? ?([ap])m(?: \(([\w/+-]+)\))?`)
	lastingWords = regexp.MustCompile(`(?i)limit reached|usage|quota|credit|hit your`)
	units        = map[string]time.Duration{"day": 24 * time.Hour, "hour": time.Hour, "minute": time.Minute, "second": time.Second}
)

// resetOf reads when a limit resets from how an agent words it.
func resetOf(text string, now time.Time) time.Time {
	at := wordedReset(text, now)
	switch {
	case at.After(now) && at.Before(now.Add(longestPause)):
		return at
	case lastingWords.MatchString(text):
		return now.Add(longPause)
	}
	return now.Add(briefPause)
}

func wordedReset(text string, now time.Time) time.Time {
	number := func(s string) int { n, _ := strconv.Atoi(s); return n }
	if m := epochPattern.FindStringSubmatch(text); m != nil {
		return time.Unix(int64(number(m[1])), 0)
	}
	if _, span, found := strings.Cut(text, "again in "); found {
		for _, m := range spanPattern.FindAllStringSubmatch(span, -1) {
			now = now.Add(time.Duration(number(m[1])) * units[m[2]])
		}
		return now
	}
	m := clockPattern.FindStringSubmatch(text)
	if m == nil {
		return time.Time{}
	}
	zone, err := time.LoadLocation(m[6]) // UTC, if it names none
	if err != nil {
		return time.Time{}
	}
	year, month, day := now.In(zone).Date()
	hour, years, days := number(m[3])%12, 0, 1
	if strings.EqualFold(m[5], "p") {
		hour += 12
	}
	if named, err := time.Parse("Jan", m[1]); err == nil {
		month, day, years, days = named.Month(), number(m[2]), 1, 0
	}
	at := time.Date(year, month, day, hour, number(m[4])+1, 0, 0, zone) // the end of that minute
	if !at.After(now) {
		at = at.AddDate(years, 0, days)
	}
	return at
}
