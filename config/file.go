package config

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cast"
	"github.com/spf13/viper"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var fileTypes = []string{"yaml", "yml", "toml", "json"}

// fromFile reads the named file, or with no name the one in the data directory, if there is one.
func fromFile(dataDir, path string) (layer, error) {
	if path == "" {
		var found []string
		for _, ext := range fileTypes {
			if candidate := filepath.Join(dataDir, "muster."+ext); exists(candidate) {
				found = append(found, candidate)
			}
		}
		switch len(found) {
		case 0:
			return layer{}, nil
		case 1:
			path = found[0]
		default:
			return layer{}, &Error{"there is more than one settings file: " + strings.Join(found, ", "), "keep one, or name one with --config"}
		}
	}
	v, err := parse(path)
	if err != nil {
		return layer{}, &Error{fmt.Sprintf("cannot read %s: %v", path, err), "mend the file, or name another with --config"}
	}
	l := layer{map[string][]string{}, func(Setting) string { return path }}
	for _, written := range slices.Sorted(slices.Values(v.AllKeys())) {
		i := slices.IndexFunc(All, func(s Setting) bool { return s.Key == written || s.word() == written || s.Flag() == written })
		if i < 0 {
			near := Nearest(written, keys())
			return l, &Error{fmt.Sprintf("%s: %.80q is not a setting; the nearest is %s", path, written, near), "muster up --help"}
		}
		key := All[i].Key
		if _, twice := l.values[key]; twice {
			return l, &Error{fmt.Sprintf("%s: %s is set twice, also as %s", path, key, All[i].Flag()), "keep one of them"}
		}
		if l.values[key], err = texts(v, written); err != nil {
			return l, &Error{fmt.Sprintf("%s: %s is not a value or a list of values", path, key), "muster up --help"}
		}
	}
	return l, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func parse(path string) (*viper.Viper, error) {
	ext := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	if !slices.Contains(fileTypes, ext) {
		return nil, fmt.Errorf("its name must end in one of .%s", strings.Join(fileTypes, ", ."))
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	v := viper.New()
	v.SetConfigType(ext)
	return v, v.ReadConfig(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
}

// texts returns a value as it would be typed in a flag, so that one parser serves every source.
func texts(v *viper.Viper, key string) ([]string, error) {
	if v.Get(key) == nil {
		return nil, nil
	}
	if text, err := cast.ToStringE(v.Get(key)); err == nil {
		return []string{text}, nil
	}
	return cast.ToStringSliceE(v.Get(key))
}
