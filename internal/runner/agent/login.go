package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"muster/internal/board/project"
	"muster/internal/runner/sandbox"
)

// Login asks an agent whether it has a login, given some variables. It spends nothing, so it cannot
// tell that the service has revoked one. The remedy is "" if all is well.
func Login(ctx context.Context, a project.Agent, variables map[string]string) (said, remedy string) {
	k := kinds[a.Kind]
	if k.status == nil {
		return "its secrets have values; a command has no login to ask about", ""
	}
	if k.keysSuffice && slices.ContainsFunc(k.keys, func(name string) bool { return variables[name] != "" }) {
		return "it has an API key", ""
	}
	cmd := exec.CommandContext(ctx, k.status[0], k.status[1:]...)
	cmd.Env, cmd.WaitDelay = os.Environ(), time.Second
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.CombinedOutput()
	if err == nil {
		return k.status[0] + " says that it is logged in", ""
	}
	text := strings.TrimSpace(string(out))
	return fmt.Sprintf("%s has no login in the daemon's environment: %.300s", k.status[0], cmp.Or(text[strings.LastIndex(text, "\n")+1:], err.Error())), k.statusRemedy
}

// borrow gives an agent a directory of its own, with the user's login and settings linked in. So it can
// renew the login, but can plant nothing that the user's own sessions would later run.
func (t *Turn) borrow(name, variable, login string, settings ...string) (env string) {
	own, users := filepath.Join(t.Home, name), cmp.Or(os.Getenv(variable), sandbox.Expand("~/."+name))
	if root, err := os.OpenRoot(t.Home); err == nil {
		defer func() { _ = root.Close() }()
		_ = root.Mkdir(name, 0o700)
		for _, file := range append(settings, login) {
			if _, err := os.Stat(filepath.Join(users, file)); err == nil {
				_ = root.Symlink(filepath.Join(users, file), filepath.Join(name, file))
			}
		}
	}
	t.Policy.Hidden = slices.DeleteFunc(slices.Clone(t.Policy.Hidden), func(path string) bool { return path == "~/."+name+"/"+login })
	t.Policy.Write = append(slices.Clone(t.Policy.Write), filepath.Join(users, login))
	return variable + "=" + own
}
