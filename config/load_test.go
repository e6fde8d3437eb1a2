package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func load(t *testing.T, dir string, args ...string) (*Settings, error) {
	t.Helper()
	flags := pflag.NewFlagSet("up", pflag.ContinueOnError)
	if AddFlags(flags); flags.Parse(args) != nil {
		t.Fatalf("cannot parse %v", args)
	}
	return Load(dir, flags)
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestEachSourceOutranksTheNext(t *testing.T) {
	dir := t.TempDir()
	want := func(grace float64, args ...string) *Settings {
		t.Helper()
		s, err := load(t, dir, args...)
		if err != nil || s.Grace.Seconds() != grace {
			t.Fatalf("want a grace of %v s, got %+v, %v", grace, s, err)
		}
		return s
	}
	want(0) // which leaves it to the ledger
	if err := want(7, "--grace", "7s", "--voter=false", "--label", "a", "--label", "b").Remember(); err != nil {
		t.Fatal(err)
	}
	if s := want(7); s.Voter || len(s.Labels) != 2 {
		t.Errorf("earlier flags were forgotten: %+v", s)
	}
	write(t, dir, "muster.yaml", "grace: 8s")
	want(8)
	t.Setenv("MUSTER_GRACE", "9s")
	want(9)
	if s := want(10, "--grace", "10s", "--label="); s.Labels != nil {
		t.Errorf("labels cannot be cleared: %v", s.Labels)
	}
}

func TestEveryWayOfWritingTheFileReadsTheSame(t *testing.T) {
	for _, c := range [][2]string{
		{"muster.yaml", "slots: 4\nlabels: [gpu, linux]\nvoter: false\nrestore_hold: 90s\nname:\n"},
		{"muster.yml", "\ufeffSlots: '4'\r\nlabel: Linux, GPU\r\nVoter: no\r\nrestore-hold: 1m 30s\r\n"},
		{"muster.toml", "\ufeffslots = 4\nlabels = ['gpu', 'linux']\nvoter = false\nrestore_hold = '90s'\n"},
		{"muster.json", "\ufeff" + `{"slots": 4, "labels": ["gpu", "linux"], "voter": false, "restore_hold": "90s"}`},
	} {
		s, err := load(t, write(t, t.TempDir(), c[0], c[1]))
		if err != nil || s.Slots != 4 || s.Voter || s.RestoreHold != 90*time.Second || !slices.Equal(s.Labels, []string{"gpu", "linux"}) {
			t.Errorf("%s: %+v, %v", c[0], s, err)
		}
	}
}

func TestErrorsNameTheKey(t *testing.T) {
	for text, want := range map[string]string{
		"lables: [a]":             `"lables" is not a setting; the nearest is labels`,
		"slot:":                   `"slot" is not a setting; the nearest is slots`,
		"probe: {interval: 1s}":   "the nearest is probe_interval",
		"slots: many":             `slots: "many" is not a whole number`,
		"slots: [1, 2]":           "slots: it takes one value",
		"grace: 6":                `grace: "6" is not a duration with a unit`,
		"class: moniter":          "the nearest is monitor",
		"listen: 192.0.2.1":       "listen: \"192.0.2.1\" is not HOST:PORT",
		"listen: 127.0.0.1:65534": "needs a port from 1 to 65532",
		"advertise: box:7400":     "the port comes from listen",
		"label: a\nlabels: b":     "labels is set twice",
		"http: 0.0.0.0:7480":      "needs TLS",
		"probe_timeout: 1s":       "not shorter than probe_interval",
		"slots: 1\n  oops: [":     "line 2",
	} {
		if _, err := load(t, write(t, t.TempDir(), "muster.yaml", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	t.Setenv("MUSTER_SOMETHING_OF_MINE", "1")
	if _, err := load(t, t.TempDir()); err != nil {
		t.Error(err)
	}
	t.Setenv("MUSTER_SLOT", "1")
	if _, err := load(t, t.TempDir()); err == nil || !strings.Contains(err.Error(), "the nearest is MUSTER_SLOTS") {
		t.Errorf("a mistyped variable: %v", err)
	}
}
