package importfile

import (
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"muster/config"
	"muster/internal/board"
	"muster/internal/board/project"
)

// MaxProjectBytes limits a project's file.
const MaxProjectBytes = 256 << 10

var (
	unknownKey = regexp.MustCompile(`unknown field "(.*)"`)
	plainly    = strings.NewReplacer(
		"cannot unmarshal", "cannot put a", "Go struct field ", "", "Project.", "", " of type []string", ", which takes a list, as in [a, b]",
	)
)

// ParseProject reads a project's file, in YAML or JSON. A repository that is a relative path is under dir.
func ParseProject(name, dir string, data []byte) (*project.Project, error) {
	const hint = "mend the file, and apply it again"
	data, err := asSaved(data)
	if err != nil {
		return nil, err
	}
	p := &project.Project{}
	if err := yaml.UnmarshalStrict(data, p); err != nil {
		cause := err.Error()
		if _, rest, found := strings.Cut(cause, "yaml: "); found {
			cause = rest
		} else if unknown := unknownKey.FindStringSubmatch(cause); unknown != nil {
			cause = fmt.Sprintf("%.70q is not a key; the nearest is %s", unknown[1], config.Nearest(unknown[1], projectKeys()))
		} else if _, rest, found := strings.Cut(cause, "json: "); found {
			cause = plainly.Replace(rest)
		}
		return nil, board.Errorf(board.ValidationFailed, "cannot read the project: %.300s", cause).Try(hint)
	}
	for _, remote := range []*string{&p.Repo, &p.PushRepo} {
		if *remote != "" && !strings.Contains(*remote, ":") && !path.IsAbs(*remote) && !strings.HasPrefix(*remote, "~") {
			*remote = path.Join(dir, *remote)
		}
	}
	var problems []board.Problem
	p.Name = strings.ToLower(strings.TrimSpace(name))
	p.Settle(func(field, message string) {
		problems = append(problems, board.Problem{Field: field, Message: message})
	})
	if len(problems) > 0 {
		return nil, board.Invalid(problems).Try(hint)
	}
	return p, nil
}

func projectKeys() (keys []string) {
	for _, field := range slices.Concat(reflect.VisibleFields(reflect.TypeFor[project.Project]()), reflect.VisibleFields(reflect.TypeFor[project.Agent]())) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}
