package sandbox

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

const program = "/usr/bin/sandbox-exec"

// Check says why this host cannot confine a process, or returns nil.
func Check() error {
	_, err := exec.LookPath(program)
	return err
}

// Start starts a command under the policy. In a profile the last rule that matches wins.
func (p Policy) Start(cmd *exec.Cmd) error {
	if p.Off || cmd.Err != nil {
		return cmd.Start()
	}
	profile, args := `(version 1)(allow default)(deny file-write*)(allow file-write* (regex #"^/dev/(ttys|fd/)"))`, []string{program}
	rule := func(verb string, paths []string) {
		for _, path := range paths { // as parameters, so that no path is read as part of the profile
			profile += fmt.Sprintf(`(%s (subpath (param "P%d")))`, verb, len(args))
			args = append(args, "-D", fmt.Sprintf("P%d=%s", len(args), path))
		}
	}
	hidden, write := resolve(p.Hidden), resolve(slices.Concat(p.Write, devices))
	rule("allow file-write*", write)
	rule("deny file-read-data file-write*", hidden)
	rule("allow file-read-data", resolve(p.Read))
	rule("allow file-read-data file-write*", slices.DeleteFunc(write, func(path string) bool {
		return !slices.ContainsFunc(hidden, func(h string) bool { return strings.HasPrefix(path, h+"/") })
	}))
	cmd.Path, cmd.Args = program, slices.Concat(args, []string{"-p", profile, cmd.Path}, cmd.Args[1:])
	return cmd.Start()
}
