package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/pflag"
)

const (
	envPrefix = "MUSTER_"
	fileKey   = "config"
	flagsFile = "flags.json"
)

// layer is one source of settings.
type layer struct {
	values map[string][]string
	origin func(Setting) string
}

// Flag is the name of the setting's flag.
func (s Setting) Flag() string { return cmp.Or(s.flag, strings.ReplaceAll(s.word(), "_", "-")) }

// Variable is the name of the setting's environment variable.
func (s Setting) Variable() string { return envPrefix + strings.ToUpper(s.word()) }

// word is the key with no dot, which only a file can have.
func (s Setting) word() string { return strings.ReplaceAll(s.Key, ".", "_") }

// AddFlags declares a flag for each setting, and one for the host's file.
func AddFlags(flags *pflag.FlagSet) {
	for _, s := range All {
		if s.list {
			flags.StringArray(s.Flag(), nil, s.Help+" (repeatable)")
			continue
		}
		flags.String(s.Flag(), s.Default, s.Help)
		if s.toggle {
			flags.Lookup(s.Flag()).NoOptDefVal = "true"
		}
	}
	flags.String(fileKey, "", "the host's file, in YAML, TOML or JSON (default: muster.yaml in the data directory)")
}

// Load works out a host's settings. Each comes from the first of: its flag, its
// variable, the host's file, the flags of an earlier start, and its default.
func Load(dataDir string, flags *pflag.FlagSet) (*Settings, error) {
	given, err := fromFlags(flags)
	if err != nil {
		return nil, err
	}
	env, err := fromEnvironment()
	if err != nil {
		return nil, err
	}
	earlier, err := fromEarlierFlags(dataDir)
	if err != nil {
		return nil, err
	}
	named, _ := lookUp(Setting{Key: fileKey}, given, env, earlier)
	file, err := fromFile(dataDir, named[0])
	if err != nil {
		return nil, err
	}
	s := &Settings{DataDir: dataDir, File: named[0], remember: maps.Clone(earlier.values)}
	maps.Copy(s.remember, given.values)
	var wrong []string
	for _, setting := range All {
		values, origin := lookUp(setting, given, env, file, earlier)
		if err := setting.set(s, values); err != nil {
			if cause := errors.Unwrap(err); setting.secret && cause != nil {
				err = fmt.Errorf("it %w", cause)
			}
			wrong = append(wrong, fmt.Sprintf("%s: %v (from %s)", setting.Key, err, origin))
		}
	}
	if len(wrong) > 0 {
		return nil, &Error{strings.Join(wrong, "\n"), "muster up --help"}
	}
	return s, s.check()
}

func lookUp(s Setting, layers ...layer) (values []string, origin string) {
	for _, l := range layers {
		if values, found := l.values[s.Key]; found && (len(values) > 0 || s.list) {
			return values, l.origin(s)
		}
	}
	return []string{s.Default}, "the default"
}

func fromFlags(flags *pflag.FlagSet) (layer, error) {
	l := layer{map[string][]string{}, func(s Setting) string { return "--" + s.Flag() }}
	for _, s := range append(slices.Clone(All), Setting{Key: fileKey, path: true}) {
		flag := flags.Lookup(s.Flag())
		if !flag.Changed {
			continue
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if s.path && values[0] != "" {
			var err error // a later start may be in another directory
			if values[0], err = filepath.Abs(values[0]); err != nil {
				return l, err
			}
		}
		l.values[s.Key] = values
	}
	return l, nil
}

// otherVariables are the MUSTER_ variables that are not settings.
var otherVariables = []string{"data_dir", "token", "url", "join", "ticket", "host", "generation", "round", "run", "review_of", "review_round", "findings", "answer", "project", "phase", "commit"}

// fromEnvironment refuses a variable that is nearly a setting. It lets others
// pass, since scripts have their own names that start with MUSTER_.
func fromEnvironment() (layer, error) {
	l := layer{map[string][]string{}, Setting.Variable}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		key, ours := strings.CutPrefix(name, envPrefix)
		if key = strings.ToLower(key); !ours || value == "" || slices.Contains(otherVariables, key) {
			continue
		}
		near := Nearest(key, append(keys(), fileKey))
		if key == (Setting{Key: near}).word() {
			l.values[near] = []string{value}
		} else if Resembles(key, near) {
			return l, &Error{fmt.Sprintf("%s is not a setting; the nearest is %s", name, Setting{Key: near}.Variable()), "unset " + name}
		}
	}
	return l, nil
}

func keys() []string {
	var all []string
	for _, s := range All {
		all = append(all, s.Key)
	}
	return all
}

// earlierFlags is the file in which a host remembers its flags.
type earlierFlags struct {
	Format int                 `json:"format"`
	Flags  map[string][]string `json:"flags"`
}

func fromEarlierFlags(dataDir string) (layer, error) {
	path := filepath.Join(dataDir, flagsFile)
	stored := earlierFlags{Format: 1, Flags: map[string][]string{}}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err == nil && (stored.Format != 1 || stored.Flags == nil) {
		err = errors.New("it is not in a format that this version of Muster reads")
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return layer{}, &Error{fmt.Sprintf("cannot read %s: %v", path, err), "check --data-dir, or delete the file and give muster up its flags again"}
	}
	return layer{stored.Flags, func(s Setting) string { return "an earlier --" + s.Flag() }}, nil
}

// Remember stores the flags that were given, so that a later start needs none.
func (s *Settings) Remember() error { return remember(s.DataDir, s.remember) }

// RememberRetention stores how much of the archive a restored fleet kept, as if it had been given in flags. The defaults would prune the rest.
func RememberRetention(dataDir string, age time.Duration, space int64) error {
	earlier, err := fromEarlierFlags(dataDir)
	if err != nil || age == 0 {
		return err
	}
	earlier.values["archive_for"], earlier.values["archive_space"] = []string{Span(age)}, []string{fmt.Sprint(space)}
	return remember(dataDir, earlier.values)
}

func remember(dataDir string, flags map[string][]string) error {
	data, err := json.MarshalIndent(earlierFlags{Format: 1, Flags: flags}, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dataDir, flagsFile), data, 0o600, renameio.WithTempDir(dataDir))
}
