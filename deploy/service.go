// Package deploy words the services that run a host. The unit and the plist beside it are made from its templates.
package deploy

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"html"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"unicode"
)

// The service managers.
const (
	Systemd = "systemd"
	Launchd = "launchd"
)

//go:embed templates
var templates embed.FS

// Service is how one host is run. With only a manager and a binary it suits any user.
type Service struct {
	Manager string
	Binary  string
	Path    string
	DataDir string
	User    string // set for a system unit, which needs no session
}

// Text returns its unit or its plist.
func (s Service) Text() (string, error) {
	if strings.ContainsFunc(s.Binary+s.Path+s.DataDir+s.User, unicode.IsControl) {
		return "", errors.New("a service cannot have a control character in its PATH or its paths")
	}
	escapes := template.FuncMap{"unit": strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace}
	var text strings.Builder
	err := template.Must(template.New("").Funcs(escapes).ParseFS(templates, "templates/*")).ExecuteTemplate(&text, s.Manager, s)
	return text.String(), err
}

// dataDirSetting matches it in a unit, quoted or not, and in a plist.
var dataDirSetting = regexp.MustCompile(`"MUSTER_DATA_DIR=((?:[^"\\]|\\.)*)"|MUSTER_DATA_DIR</key>\s*<string>(.*?)</string>|MUSTER_DATA_DIR=?(\S*)`)

// DataDirOf returns the data directory that an installed unit or plist names, and whether it has that setting.
func DataDirOf(installed string) (dir string, set bool) {
	found := dataDirSetting.FindStringSubmatch(installed)
	if found == nil {
		return "", false
	}
	return strings.NewReplacer(`\\`, `\`, `\"`, `"`, "%%", "%").Replace(found[1]+found[3]) + html.UnescapeString(found[2]), true
}

// Account is the user who installs a service.
type Account struct {
	UID          int
	Home, Config string // the second is $XDG_CONFIG_HOME
}

// Steps are where a service's file goes, and the commands that tell its manager.
type Steps struct {
	File        string
	Start, Stop [][]string // the first of Start reads the file's text
	Restart     []string
	Running     []string // succeeds if the manager has started it
}

// Steps returns them for a user.
func (s Service) Steps(a Account) Steps {
	if s.Manager == Launchd {
		file, domain := filepath.Join(a.Home, "Library", "LaunchAgents", "muster.plist"), fmt.Sprint("gui/", a.UID)
		return Steps{
			File: file, Running: []string{"launchctl", "print", domain + "/muster"}, Restart: []string{"launchctl", "kickstart", "-k", domain + "/muster"},
			Start: [][]string{{"tee", file}, {"launchctl", "bootstrap", domain, file}},
			Stop:  [][]string{{"launchctl", "bootout", domain + "/muster"}, {"rm", "-f", file}},
		}
	}
	dir, scope, sudo := filepath.Join(cmp.Or(a.Config, filepath.Join(a.Home, ".config")), "systemd", "user"), "--user", []string{}
	if s.User != "" {
		if dir, scope = "/etc/systemd/system", "--system"; a.UID != 0 {
			sudo = []string{"sudo"}
		}
	}
	file, run := filepath.Join(dir, "muster.service"), func(args ...string) []string { return slices.Concat(sudo, args) }
	return Steps{
		File: file, Running: []string{"systemctl", scope, "is-active", "muster"}, Restart: run("systemctl", scope, "restart", "muster"),
		Start: [][]string{run("install", "-m", "644", "/dev/stdin", file), run("systemctl", scope, "daemon-reload"), run("systemctl", scope, "enable", "--now", "muster")},
		Stop:  [][]string{run("systemctl", scope, "disable", "--now", "muster"), run("rm", "-f", file)},
	}
}
