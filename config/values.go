package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

const maxSlots = 1024

// parser reads one value. Its error follows the value in a sentence.
type parser[T comparable] = func(string) (T, error)

func one[T comparable](field func(*Settings) *T, parse parser[T]) func(*Settings, []string) error {
	return func(s *Settings, values []string) (err error) {
		if len(values) != 1 {
			return errors.New("it takes one value, not a list")
		}
		if *field(s), err = parse(strings.TrimSpace(values[0])); err != nil {
			return fmt.Errorf("%.80q %w", values[0], err)
		}
		return nil
	}
}

// many reads a list. Commas and spaces separate its entries too, since a variable has no other way.
func many(field func(*Settings) *[]string, parse parser[string]) func(*Settings, []string) error {
	return func(s *Settings, values []string) error {
		var list []string
		for value := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(values, " "), ",", " ")) {
			entry, err := parse(value)
			if err != nil {
				return fmt.Errorf("%.80q %w", value, err)
			}
			list = append(list, entry)
		}
		slices.Sort(list)
		*field(s) = slices.Compact(list)
		return nil
	}
}

func optional[T comparable](parse parser[T]) parser[T] {
	return func(s string) (none T, err error) {
		if s == "" {
			return none, nil
		}
		return parse(s)
	}
}

func matching(pattern, complaint string) parser[string] {
	return func(s string) (string, error) {
		if !regexp.MustCompile(pattern).MatchString(s) {
			return "", errors.New(complaint)
		}
		return s, nil
	}
}

// HostName checks the name of a host, a person or an agent.
var HostName = matching(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`, "is not a name; use up to 63 letters, digits, dots, hyphens and underscores")

var variable = matching(`^[A-Za-z_][A-Za-z0-9_]*$`, "is not a variable's name")

func label(s string) (string, error) {
	return matching(`^[a-z0-9][a-z0-9._:/=+-]{0,62}$`, "is not a label; use up to 63 letters, digits and . _ : / = + -")(strings.ToLower(s))
}

func oneOf(choices ...string) parser[string] {
	return func(s string) (string, error) {
		if s = strings.ToLower(s); slices.Contains(choices, s) {
			return s, nil
		}
		return "", fmt.Errorf("is not one of %s; the nearest is %s", strings.Join(choices, ", "), Nearest(s, choices))
	}
}

func address(lowest, highest int) parser[string] {
	return func(s string) (string, error) {
		host, port, err := net.SplitHostPort(s)
		if err != nil {
			return "", errors.New("is not HOST:PORT, such as 127.0.0.1:7400")
		}
		if n, err := strconv.Atoi(port); err != nil || n < lowest || n > highest {
			return "", fmt.Errorf("needs a port from %d to %d", lowest, highest)
		}
		if host == "" {
			host = "0.0.0.0"
		}
		return net.JoinHostPort(host, port), nil
	}
}

func bareHost(s string) (string, error) {
	if ip, err := netip.ParseAddr(strings.Trim(s, "[]")); err == nil && !ip.IsUnspecified() {
		return ip.String(), nil
	} else if err == nil {
		return "", errors.New("is not an address that another host can reach")
	}
	return matching(`^[A-Za-z0-9][A-Za-z0-9.-]*$`, "is not an address or a DNS name; the port comes from listen")(s)
}

func slots(s string) (int, error) {
	if s == "" {
		return min(max(runtime.NumCPU()/2, 1), 8), nil
	}
	return whole(0, maxSlots)(s)
}

func whole(least, most int) parser[int] {
	return func(s string) (int, error) {
		n, err := strconv.Atoi(s)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("is not a whole number from %d to %d", least, most)
		}
		return n, nil
	}
}

func rate(s string) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n < 0 || n == 1 || n > 6000 {
		return 0, errors.New("is not 0, or a whole number from 2 to 6000")
	}
	return n, nil
}

func boolean(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("is not true or false")
}

func size(s string) (int64, error) {
	n, err := humanize.ParseBytes(s)
	if err != nil || n > 1<<60 {
		return 0, errors.New("is not a size, such as 500MiB or 20GB")
	}
	return int64(n), nil
}

// logFile opens the file once, since a log has nowhere to say that it cannot be written.
func logFile(s string) (string, error) {
	file, err := os.OpenFile(s, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return "", fmt.Errorf("cannot be written: %w", errors.Unwrap(err))
	}
	defer file.Close()
	return filepath.Abs(s)
}

func webURL(s string) (string, error) {
	if u, err := url.Parse(s); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("is not an http or https URL")
	}
	return s, nil
}

func level(s string) (l slog.Level, err error) {
	if s, err = oneOf("debug", "info", "warn", "error")(s); err == nil {
		err = l.UnmarshalText([]byte(s))
	}
	return l, err
}

// Loopback reports whether a HOST:PORT can be reached only from this machine.
func Loopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
