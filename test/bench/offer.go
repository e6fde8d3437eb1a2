package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/chromedp/chromedp"

	"muster/test/browser"
)

// offer is every command, route, tool and view that the product says it has.
type offer struct {
	timed  map[string]bool // by a name such as "muster ls", "GET /api/v1/tickets", "tool list" or "view #/board"
	routes *http.ServeMux
	tools  map[string]string // by route
}

// offer asks the product, and leaves the browser's tab blank.
func (d *desk) offer(ctx context.Context) (*offer, error) {
	o := &offer{timed: map[string]bool{}, routes: http.NewServeMux(), tools: map[string]string{}}
	var document struct {
		Paths map[string]map[string]struct{ Tags []string }
	}
	text, err := d.host.API.Raw(ctx, http.MethodGet, "/openapi.json", nil)
	if err = cmp.Or(err, json.Unmarshal(text, &document)); err != nil {
		return nil, err
	}
	for path, methods := range document.Paths {
		for method, op := range methods {
			route := strings.ToUpper(method) + " " + path
			o.timed[route], o.tools[route] = false, strings.TrimPrefix(strings.Join(op.Tags, ""), "mcp:")
			o.routes.Handle(route, http.NotFoundHandler())
		}
	}
	for tool, err := range d.session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		o.timed["tool "+tool.Name] = false
	}
	views, err := browser.Eval[[]string](d.tab, `[...document.querySelectorAll('nav a')].map(a => a.getAttribute('href'))`)
	for _, view := range views {
		o.timed["view "+view] = false
	}
	return o, cmp.Or(err, d.tab.Run(chromedp.Navigate("about:blank")), o.addCommands(ctx, d))
}

// addCommands adds those below a command, as the completion of muster help lists them.
func (o *offer) addCommands(ctx context.Context, d *desk, above ...string) error {
	out, err := d.muster(ctx, slices.Concat([]string{"__complete", "help"}, above, []string{""})...).Output()
	for line := range strings.Lines(string(out)) {
		if name, _, described := strings.Cut(line, "\t"); described && err == nil {
			command := append(slices.Clone(above), name)
			o.timed["muster "+strings.Join(command, " ")] = false
			err = o.addCommands(ctx, d, command...)
		}
	}
	return err
}

// cover notes what an operation times, and returns its tool if it has one.
func (o *offer) cover(ctx context.Context, d *desk, op operation) (tool string) {
	names := []string{"view " + op.view}
	for words := strings.Fields("muster " + op.command); len(words) > 1; words = words[:len(words)-1] {
		if _, known := o.timed[strings.Join(words, " ")]; known {
			names = append(names, strings.Join(words, " "))
			break
		}
	}
	if r, err := d.prepare(ctx, op.route, ""); op.route != "" && err == nil {
		_, route := o.routes.Handler(r)
		tool = o.tools[route]
		names = append(names, route, "tool "+tool)
	}
	for _, name := range names {
		if _, known := o.timed[name]; known {
			o.timed[name] = true
		}
	}
	return tool
}

// account counts what is timed and gives the reasons for the rest. It fails if a reason is lacking, or is no longer needed.
func (o *offer) account() (string, error) {
	counts, excused := map[string]int{}, map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(o.timed)) {
		switch kind, _, _ := strings.Cut(name, " "); {
		case o.timed[name]:
			counts[cmp.Or(map[string]string{"muster": "commands", "tool": "tools", "view": "tabs"}[kind], "routes")]++
		case untimed[name] == "":
			return "", fmt.Errorf("%s is not timed: add an operation, or a reason to untimed", name)
		default:
			excused[untimed[name]] = append(excused[untimed[name]], "`"+name+"`")
		}
	}
	for name := range untimed {
		if timed, known := o.timed[name]; timed || !known {
			return "", fmt.Errorf("%s is timed or gone: take it out of untimed", name)
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "That is %d commands, %d routes of the API, %d tools and %d tabs of the page. Not timed:\n\n", counts["commands"], counts["routes"], counts["tools"], counts["tabs"])
	for _, reason := range slices.Sorted(maps.Keys(excused)) {
		fmt.Fprintf(&text, "- %s: %s.\n", strings.Join(excused[reason], ", "), reason)
	}
	return text.String(), nil
}
