package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"muster/internal/board/project"
)

// Login asks an agent whether it has a login, given some variables. It spends nothing, so it cannot
// tell that the service has revoked one. The remedy is "" if all is well.
func Login(ctx context.Context, a project.Agent, variables map[string]string) (said, remedy string) {
	args, remedy := []string{"claude", "auth", "status", "--text"}, "as the daemon's user, claude auth login; or claude setup-token, and muster secret set CLAUDE_CODE_OAUTH_TOKEN"
	switch {
	case a.Kind == project.Codex && variables["CODEX_API_KEY"]+variables["OPENAI_API_KEY"] != "": // which its status does not count
		return "it has an API key", ""
	case a.Kind == project.Codex:
		args, remedy = []string{"codex", "login", "status"}, "as the daemon's user, codex login; or muster secret set CODEX_API_KEY"
	case a.Kind != project.Claude:
		return "its secrets have values; a command has no login to ask about", ""
	}
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env, cmd.WaitDelay = os.Environ(), time.Second
	for name, value := range variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	out, err := cmd.CombinedOutput()
	if err == nil {
		return args[0] + " says that it is logged in", ""
	}
	text := strings.TrimSpace(string(out))
	return fmt.Sprintf("%s has no login in the daemon's environment: %.300s", args[0], cmp.Or(text[strings.LastIndex(text, "\n")+1:], err.Error())), remedy
}
