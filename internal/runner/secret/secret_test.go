package secret

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"muster/internal/ledger"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestAStreamIsMaskedWhereverItIsCut(t *testing.T) {
	const value = `abab"abc`
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{value, "ab", "a", `"`, " ", "\n"})).Draw(t, "parts"), "")
		var out strings.Builder
		w := &Writer{To: &out}
		w.Hide(Values{value, "a"})
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			_, _ = w.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		if w.Flush(); out.String() != strings.ReplaceAll(text, value, "[secret]") {
			t.Fatalf("%q became %q", text, out.String())
		}
	})
}

func TestASecretThatContainsAnotherIsMaskedWhole(t *testing.T) {
	const (
		password = "hunter2hunter2"
		address  = "db://ada:" + password + "@inner.example/shop"
		text     = address + " db://ada:" + password
	)
	for cut := range len(text) {
		var out strings.Builder
		w := &Writer{To: &out}
		w.Hide(Values{password})
		w.Hide(Values{address})
		_, _ = w.Write([]byte(text[:cut]))
		_, _ = w.Write([]byte(text[cut:]))
		w.Flush()
		if out.String() != "[secret] db://ada:[secret]" {
			t.Errorf("cut at %d: %s", cut, out.String())
		}
	}
}

func TestEachSourceIsReadAfresh(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	registry := []*ledger.Secret{{Name: "FILE", File: file}, {Name: "COMMAND", Command: "cat " + file}, {Name: "VARIABLE", Variable: "UNLISTED"}, {Name: "SEALED"}}
	v := &Vault{Registry: func() []*ledger.Secret { return registry }, Key: []byte("the fleet's")}
	for _, value := range []string{"the first value", "the second value"} {
		_ = os.WriteFile(file, []byte(value+"\n"), 0o600)
		t.Setenv("UNLISTED", value)
		registry[3].Sealed, _ = v.Seal("SEALED", value)
		for _, name := range []string{"FILE", "COMMAND", "VARIABLE", "UNLISTED", "SEALED"} {
			if got, err := v.Resolve(t.Context(), name); got != value {
				t.Errorf("%s is %q: %v", name, got, err)
			}
		}
	}
	if got := string(v.Known(t.Context()).Mask([]byte("the first value"))); got != "[secret]" {
		t.Error("a value that has been replaced is no longer masked")
	}
	if _, err := (&Vault{Registry: v.Registry, Key: []byte("another's")}).Resolve(t.Context(), "SEALED"); err == nil {
		t.Error("another fleet can open it")
	}
}

func TestASecretIsMaskedHoweverJSONWritesIt(t *testing.T) {
	if got := string(Values{`pa"ss&word`}.Mask([]byte(`pa"ss&word pa\"ss&word pa\"ss\u0026word`))); got != "[secret] [secret] [secret]" {
		t.Error(got)
	}
}
