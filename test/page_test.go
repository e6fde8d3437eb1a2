package test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
	"muster/test/browser"
)

func TestAPersonFilesAnswersAndApprovesByKeyboard(t *testing.T) {
	if !isolated(t, "chromium") {
		return
	}
	f := emptyFleet(t)
	a, s := f.join("a"), f.newShop()
	s.apply(a, `[ -n "$MUSTER_ANSWER" ] || exec '`+binary+`' move $MUSTER_TICKET awaiting --code E3 --reason 'Which rate?'; echo "$MUSTER_ANSWER" >> list; echo edited`, approves, nil)
	p := a.page()
	p.shows(".sentence", "All is well: 1 of 1 host up, 0 tickets running, nothing needs you, no recent landing, $0.00 of $100 spent today, and no host to spare.")

	p.types("nAdd the tax\t\tIt is on the list\t\t\tA review, \t\t\t\t\r")
	p.shows(".need", "Which rate?")
	p.shows(".sentence", "1 needs you")
	p.press(".need button", "Answer")
	p.types("twenty\t\t\r")
	p.shows(".need", "waits for a person to decide")

	p.press("a.card", "Add the tax")
	p.visit("T-1")
	p.shows(".diff .added", "+twenty")
	p.shows(".review", "checker", "VERDICT: APPROVE", s.git("rev-parse --short=12 "+a.ticket("T-1").Branch))
	p.shows(".baseline", "It is on the list")
	p.shows(".log", "edited")
	p.shows(".history", "twenty")
	p.shows(".ranking", "a")
	p.types("1")
	p.press(".need button", "Approve")
	p.press("dialog button", "Approve")
	p.shows(".sentence", "nothing needs you, T-1 landed")
	f.contains("the base", s.git("show main:list"), "twenty")
	p.visit("T-1")
	p.shows(".diff .added", "+twenty")

	p.press("button", "Reopen")
	p.press("dialog button", "Reopen") // which needs its reason
	p.shows("dialog", "Reason")
	p.types("\x1b")
	p.press(".sentence button", "Pause")
	p.shows(".sentence", "Paused")
	if !a.status().Paused || a.ticket("T-1").Status != board.Done {
		t.Error("the fleet is not as the page says")
	}
}

func TestThePageNamesWorkThatNobodyWillStartAndTakesAPersonsReport(t *testing.T) {
	if !isolated(t, "chromium") {
		return
	}
	a := emptyFleet(t).join("a")
	p, unplaced := a.page(), a.add(board.Draft{Run: "true", Needs: []string{"gpu"}})
	p.shows(".sentence", "Worth a look")
	p.shows(".notices", "1 ticket cannot start", "no worker has the label gpu")
	mine := a.add(board.Draft{Assign: "operator", Accept: []string{"It works"}})
	p.shows(".need", "it is assigned to you")
	p.press(".need button", "Claim")
	p.press("dialog button", "Claim")
	p.shows(".sentence", "nothing needs you")

	p.visit(mine)
	p.press(`button[data-key="Deliver"]`, "Deliver")
	p.types("I did it\x1b") // what was typed is kept
	p.press(`button[data-key="Deliver"]`, "Deliver")
	p.types("\t\t\tmake test\r")
	p.shows(".baseline", "I did it", "make test → exit 0")

	p.visit(unplaced)
	p.press("button", "Edit")
	p.types("Not \r")
	p.shows(".ticket h2", "Not ")
}

func TestThePageSearchesFiltersDrainsAndShowsAnExpiredLogin(t *testing.T) {
	if !isolated(t, "chromium") {
		return
	}
	f := emptyFleet(t)
	s := f.newShop()
	f.must(os.WriteFile(filepath.Join(s.notes, "claude"), []byte("#!/bin/sh\ncat >/dev/null; echo '"+`{"type":"result","is_error":true,"error":"authentication_failed","result":"The token has expired"}`+"'\n"), 0o700))
	f.env = []string{"PATH=" + s.notes + ":" + os.Getenv("PATH")}
	a := f.join("a")
	s.apply(a, "", approves, func(p *project.Project) {
		p.Agents["coder"] = project.Agent{Kind: project.Claude, Writable: []string{s.notes}}
	})
	a.says("add Apples --priority urgent", 0)
	a.says("add Pears", 0)
	p := a.page()
	p.shows(".card", "Apples", "Pears")
	p.types("/\bpear") // the driver types the slash too, which a keyboard would not
	p.lacks(".card", "Apples")
	p.shows(".card", "Pears")
	p.types("\b\b\b\b\tu") // on to the priority
	p.lacks(".card", "Pears")
	p.shows(".card", "Apples")

	p.press(".host button", "Drain")
	p.shows(".host", "Draining")
	p.press(".host button", "Undrain")
	p.lacks(".host", "Draining")

	a.add(forShop)
	p.shows(".need", "coder is logged out", "muster secret set")
}

func TestAMonitorsPageShowsAFailoverAndChangesNothing(t *testing.T) {
	if !isolated(t, "chromium") {
		return
	}
	f := emptyFleet(t)
	f.grow(3)
	m := f.join("m", "--class", "monitor")
	j, first := f.host("a").startJob()
	f.host("a").add(board.Draft{Status: "blocked", Reason: "for a key"})
	p := m.page()
	p.shows(".sentence", "4 of 4 hosts up, 1 ticket running, 1 needs you", "can lose any 1 host")
	p.shows(`.host[data-key="`+first.Name+`"] .slot.busy`, j.key)
	for _, control := range []string{"Pause", "New ticket", "Drain", "Retry"} {
		if p.has("button:not(.hint)", control) {
			t.Errorf("it offers %s", control)
		}
	}

	first.kill()
	second := j.runsAfter(1)
	p.shows(".failovers", "moved from "+first.Name+" to "+second.Name)
	p.shows(`.lane[data-key="`+first.Name+`"] .outage`, "lost")
	p.shows(".sentence", first.Name+" is lost")
	p.shows(`.host[data-key="`+second.Name+`"] .slot.busy`, j.key)
	p.shows(".sentence", "3 of 4 hosts up", "no host to spare")

	second.freeze()
	p.shows(".stale .sentence", "m lost the ledger")
	second.Signal(syscall.SIGCONT)
	p.lacks(".stale", "")
	m.Signal(syscall.SIGSTOP)
	p.shows(".stale .sentence", "m has not answered")
	m.Signal(syscall.SIGCONT)
	p.lacks(".stale", "")
	j.finish(m)
}

func TestWhatUsersWroteStaysTextOnThePage(t *testing.T) {
	if !isolated(t, "chromium") {
		return
	}
	const markup = `<img src=x onerror=alert(1)><b id=made>[x](javascript:alert(1))</b>`
	f := emptyFleet(t)
	a := f.join("a")
	_, _, err := a.API.Add(f.ctx(), board.Draft{Title: markup, Body: markup, Accept: []string{markup}, Run: "echo '" + markup + "'; false"})
	f.must(err)
	p := a.page()
	p.shows(".need", markup)
	p.types("/" + "no such")
	p.shows(".empty", "No open or recent ticket matches")
	p.types(strings.Repeat("\b", 8) + "onerror")
	p.shows(".card", markup)
	p.visit("T-1")
	for _, part := range []string{".ticket h2", ".story > .text", ".baseline", ".log", ".history"} {
		p.shows(part, markup)
	}
	if p.has("#made, main img", "") || len(p.Errors()) > 0 {
		t.Fatal("it became markup")
	}
	if _, err := browser.Eval[string](p.Tab, "document.body.innerHTML = args[0]", markup); err == nil {
		t.Error("the policy lets a script write markup")
	}
	p.Forgive()
}

func TestOnlyALinkFromOpenSignsABrowserIn(t *testing.T) {
	if !isolated(t, "chromium") {
		return
	}
	f := emptyFleet(t)
	a, p := f.join("a"), f.newTab()
	p.run(chromedp.Navigate(a.status().URL))
	p.shows(".gate", "muster open")

	f.fake("browse", `echo "$1" > opened`)
	a.Env = append(a.Env, "BROWSER="+filepath.Join(f.dir, "bin", "browse"), "MUSTER_TOKEN="+printed[wire.Token](a, "token --person ada").Token)
	link, opened := strings.TrimSpace(a.says("open", 0)), []byte{}
	f.eventually("the browser to start", func() bool { opened, _ = os.ReadFile(filepath.Join(f.dir, "opened")); return len(opened) > 0 })
	_, code, _ := strings.Cut(link, "=")
	for _, headers := range [][]string{{"Origin", "http://127.0.0.1:1"}, {"Host", "rebound.example"}} {
		if status, _ := a.request(http.MethodPost, "/signin", code, headers...); status != http.StatusForbidden || strings.Contains(string(opened), code) {
			t.Errorf("with %v the code got %d, and the browser's argument was %s", headers, status, opened)
		}
	}
	p.run(chromedp.Navigate("file://" + strings.TrimSpace(string(opened))))
	p.shows("button", "New ticket")
	if status, _ := a.request(http.MethodPost, "/signin", code); status != http.StatusUnauthorized || p.has("button", "Pause") {
		t.Errorf("a used code got %d, or a person may operate", status)
	}
	_, err := a.API.RevokeTokens(f.ctx())
	f.must(err)
	p.shows(".gate", "revoked")
	const failures = `{ let n = 0; await (await import('/static/api.js')).follow(() => '/overview', AbortSignal.timeout(5000), () => {}, () => n++); return n }`
	if n, err := browser.Eval[int](p.Tab, failures); n != 1 {
		t.Errorf("the page tried a revoked token %d times: %v", n, err)
	}
}
