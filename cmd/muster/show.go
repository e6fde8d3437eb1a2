package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"muster/config"
	"muster/internal/api/wire"
	"muster/internal/board"
)

func (a *app) printTicket(t wire.Ticket) {
	a.out.line(t.Key + "  " + plain(t.Title) + "\n")
	a.printFields(t)
	if t.Body != "" {
		a.out.line("\n" + indent(t.Body, ""))
	}
	var report *board.Delivery // this round's
	if n := len(t.Reports); n > 0 && int(t.Reports[n-1].Round) == t.Round {
		report = t.Reports[n-1]
	}
	a.printBaseline(t.Accept, report)
	for _, d := range t.Documents {
		a.heading("From the " + plain(string(d.Phase)) + " phase")
		a.out.line("  " + indent(d.Text, "  "))
	}
	a.printReport(report)
	if len(t.Children) > 0 {
		a.heading("Children")
		var rows [][]string
		for _, child := range t.Children {
			rows = append(rows, []string{"  " + child.Key, a.out.state(string(child.Status)), plain(child.Title)})
		}
		a.out.table(rows)
	}
	a.printHistory(t.History)
}

func (a *app) heading(text string) { a.out.line("\n" + a.out.paint(bold, text)) }

func (a *app) printFields(t wire.Ticket) {
	field := func(name, value string) {
		if value != "" {
			a.out.line(fmt.Sprintf("%-10s %s", name, indent(value, strings.Repeat(" ", 11))))
		}
	}
	standing := fmt.Sprintf("round %d, %s mode", t.Round, t.Mode)
	if t.ReviewOf != nil {
		standing = fmt.Sprintf("the review of %s, round %d", *t.ReviewOf, t.ReviewRound)
	} else if t.Kind == string(board.Epic) {
		standing = "an epic, " + standing
	}
	a.out.line(fmt.Sprintf("%-10s %s (%s)", "status", a.out.state(string(t.Status)), standing))
	field("waiting", text(t.Waiting))
	field("try", t.Hint)
	field("host", text(t.Host))
	if !t.Heartbeat.IsZero() {
		field("holder", fmt.Sprintf("%s, under generation %d, heard from %s ago", text(t.Holder), t.Generation, span(time.Since(t.Heartbeat))))
	}
	field("assignee", text(t.Assignee))
	field("project", t.Project)
	field("phase", t.Phase)
	field("branch", t.Branch)
	if t.Origin != nil {
		field("issue", t.Origin.URL)
	}
	if t.Pull != nil {
		field("pull", t.Pull.URL)
	}
	field("landed", t.Landed)
	if t.Usage != (board.Usage{}) {
		field("usage", t.Usage.String())
	}
	field("run", t.Run)
	field("review", t.Review)
	field("reviewer", t.Reviewer)
	field("dir", t.Dir)
	for _, list := range []struct {
		name   string
		values []string
	}{{"env", t.Env}, {"needs", t.Needs}, {"parent", []string{t.Parent}}, {"after", t.After}, {"blocks", t.Blocks}, {"related", t.Related}} {
		field(list.name, strings.Join(list.values, ", "))
	}
	field("priority", t.Priority)
	if limit, err := config.ParseDuration(t.Timeout); err == nil && t.Run+t.Review+t.Project != "" {
		field("timeout", config.Span(limit))
	}
	var used []string
	for i, n := range []int{t.Attempts, t.Takeovers, t.Returns} {
		if n > 0 {
			used = append(used, fmt.Sprintf("%d of %d %s", n, []int{board.MaxAttempts, board.MaxTakeovers, board.MaxReturns}[i], []string{"attempts", "takeovers", "returns"}[i]))
		}
	}
	field("used", strings.Join(used, ", "))
	field("filed", fmt.Sprintf("%s ago by %s", span(time.Since(t.Created)), t.Author))
}

func (a *app) printBaseline(items []string, report *board.Delivery) {
	if len(items) > 0 {
		a.heading("Baseline")
	}
	answers := cmp.Or(report, &board.Delivery{}).Acceptance
	for i, item := range items {
		line := fmt.Sprintf("  %d. %s", i+1, indent(item, "     "))
		if at := slices.IndexFunc(answers, func(a board.Answer) bool { return a.Item == i+1 }); at >= 0 {
			answer := answers[at]
			line += "  " + a.out.state(answer.Status)
			if len(answer.Evidence) > 0 {
				line += fmt.Sprint(" ", answer.Evidence)
			}
			if answer.Note != "" {
				line += ": " + plain(answer.Note)
			}
		}
		a.out.line(line)
	}
}

func (a *app) printReport(d *board.Delivery) {
	if d == nil {
		return
	}
	by := "by"
	if d.Inferred {
		by = "inferred for"
	}
	a.heading(fmt.Sprintf("Report of round %d, %s %s", d.Round, by, d.By))
	a.out.line("  " + indent(d.Conclusion, "  "))
	for i, anchor := range d.Evidence {
		a.out.line(fmt.Sprintf("  [%d] %s", i+1, indent(anchor.String(), "      ")))
	}
	if d.Leftovers != "" {
		a.out.line("  left over: " + indent(d.Leftovers, "  "))
	}
}

func (a *app) printHistory(history []wire.Event) {
	a.heading("History")
	var rows [][]string
	for _, e := range history {
		what, who := e.Name[strings.LastIndex(e.Name, ".")+1:], strings.TrimPrefix(e.Actor, "host:")
		switch {
		case e.Name == string(board.TicketCommented):
			what = e.Comment
		case e.Name == string(board.AlertRaised):
			what = "alert"
		case e.Name == string(board.TicketAsked):
			what += " " + e.Code
		case board.Actor(e.Actor).Run() && e.Host != "":
			who = strings.TrimPrefix(who, "run:") + " on " + e.Host
		}
		row := []string{"  " + span(time.Since(e.Time)) + " ago", plain(what), plain(who), ""}
		for line := range strings.SplitSeq(strings.ReplaceAll(e.Message, "\r\n", "\n"), "\n") {
			row[3] = plain(strings.ReplaceAll(line, "\t", "    "))
			rows, row = append(rows, row), []string{"", "", "", ""}
		}
	}
	a.out.table(rows)
}
