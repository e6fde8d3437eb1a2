package top

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"muster/internal/api/wire"
	"muster/internal/board"
)

// Style is how the terminal takes text.
type Style struct {
	Plain func(text string) string        // makes what users wrote safe for one line
	Paint func(state, text string) string // colours text as a state, or as bold or faint
}

// cell fits what users wrote to a width.
func (s Style) cell(text string, width int) string {
	text = ansi.Truncate(s.Plain(text), width, "…")
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// row is one line. One with an id can be chosen.
type row struct {
	text, id string
	open     func() tea.Cmd
}

var panes = []string{"all", "needs", "board", "fleet"}

func (m *model) head() []string {
	s := m.fleet.Summary
	level, sentence := s.Level, m.Paint("bold", m.Plain(s.Verdict))+m.Plain(strings.TrimPrefix(s.Sentence, s.Verdict))
	if silence := time.Since(m.heard); silence > stale {
		level, sentence = "stale", m.Paint("stale", fmt.Sprintf("This is stale. %s has not answered for %v.", m.Plain(s.Host), silence.Round(time.Second)))+" It last said: "+m.Plain(s.Sentence)
	}
	lines := strings.Split(ansi.Wrap(m.Paint(level, "●")+" "+sentence, max(20, m.width), ""), "\n")
	for _, n := range s.Notices[:min(len(s.Notices), 2)] {
		lines = append(lines, m.Paint("attention", "! ")+m.Plain(n.Message)+m.Paint("faint", "  try: "+m.Plain(n.Hint)))
	}
	return lines
}

// rows shares the room among the panes. One that is alone has all of its rows, and scrolls.
func (m *model) rows() (all []row) {
	parts := [][]row{m.needs(), m.board(), m.hosts()}
	if m.pane > 0 {
		return parts[m.pane-1]
	}
	room := max(0, m.height-len(m.head())-len(m.footer()))
	shares := []int{min(len(parts[0]), room, 5), 0, 0} // on a small screen, the needs come before all else
	room -= shares[0]
	for grown := true; grown; {
		grown = false
		for i, part := range parts {
			if room > 0 && shares[i] < len(part) {
				shares[i], room, grown = shares[i]+1, room-1, true
			}
		}
	}
	for i, part := range parts {
		if all = append(all, part[:shares[i]]...); shares[i] < len(part) && shares[i] > 2 {
			all[len(all)-1] = row{text: m.Paint("faint", "… Tab shows the rest")}
		}
	}
	return all
}

func (m *model) body() []string {
	lines, rows := m.head(), m.rows()
	room := max(1, m.height-len(lines)-len(m.footer()))
	rows = rows[max(0, slices.IndexFunc(rows, func(r row) bool { return r.id != "" && r.id == m.chosen })-room+1):]
	for _, r := range rows[:min(len(rows), room)] {
		lines = append(lines, map[bool]string{true: "› ", false: "  "}[r.id != "" && r.id == m.chosen]+r.text)
	}
	for i := range lines {
		lines[i] = strings.TrimRight(ansi.Truncate(lines[i], m.width, "…"), " ")
	}
	return lines
}

func (m *model) footer() []string {
	keys, s := "↑↓ choose  enter act  tab "+panes[(m.pane+1)%len(panes)]+"  / search  ", m.fleet.Summary
	if s.ReadOnly {
		keys += "read-only  "
	} else if keys += "n new  "; s.Operates {
		keys += map[bool]string{true: "p resume  ", false: "p pause  "}[s.Paused]
	}
	text := cmp.Or(m.Plain(m.said), m.Paint("faint", keys+"q quit"))
	if f := m.form; f != nil {
		text = m.Plain(f.text) + "█"
		if f.choices != nil {
			text = ""
			for i, choice := range f.choices {
				text += fmt.Sprintf("%s %s  ", m.Paint("bold", fmt.Sprint(i+1)), m.Plain(choice))
			}
		}
		text = strings.TrimPrefix(m.Plain(f.about)+"\n", "\n") + m.Paint("bold", m.Plain(f.label)+": ") + text + m.Paint("faint", "  esc leaves")
	}
	lines := strings.Split("\n"+ansi.Wrap(text, max(20, m.width), ""), "\n")
	return lines[max(0, len(lines)-max(2, m.height/2)):]
}

func (m *model) title(text, note string) []row {
	return []row{{}, {text: m.Paint("bold", text) + "  " + m.Paint("faint", note)}}
}

func (m *model) needs() []row {
	if m.fleet.Summary.Needs == 0 {
		return m.title("NEEDS YOU", "nothing")
	}
	rows := m.title("NEEDS YOU", fmt.Sprint(" ", m.fleet.Summary.Needs))
	for _, n := range *m.fleet.Needs {
		action, open := "", func() tea.Cmd {
			return show(&form{about: n.Message, label: "Try", choices: []string{n.Hint}, then: tea.SetClipboard})
		}
		if n.Action != nil {
			action, open = n.Action.Label, func() tea.Cmd { return m.accept(n.Key, n.Version, *n.Action, n.Title+": "+n.Message) }
		}
		rows = append(rows, row{fmt.Sprintf("%-8s %s %s %s", n.Key, m.Paint("attention", m.cell(action, 8)), m.cell(n.Title, m.width/4), m.Paint("faint", m.Plain(n.Message))), "need " + n.Key + n.Code + n.Title, open})
	}
	return rows
}

func (m *model) board() []row {
	var (
		counts []string
		rows   []row
	)
	for _, status := range []board.Status{board.InProgress, board.Awaiting, board.InReview, board.Blocked, board.Todo, board.Backlog, board.Done, board.Canceled} {
		column := (*m.fleet.Board)[slices.Index(board.Statuses, status)]
		if column.Count > 0 && !status.Finished() {
			counts = append(counts, fmt.Sprint(column.Count, " ", status))
		}
		for _, c := range column.Cards {
			facts := slices.DeleteFunc([]string{c.Host, c.Agent, c.Phase, fmt.Sprint("round ", c.Round), fmt.Sprintf("$%.2f", c.Cost), c.Waiting}, func(s string) bool { return s == "" || s == "round 1" || s == "$0.00" })
			text := fmt.Sprintf("%-8s %s %s %s", c.Key, m.Paint(string(status), m.cell(string(status), 11)), m.cell(c.Title, m.width/3), m.Paint("faint", m.Plain(strings.Join(facts, " · "))))
			rows = append(rows, row{text, c.Key, func() tea.Cmd { return m.moves(c.Key) }})
		}
		if more := column.Count - len(column.Cards); more > 0 {
			rows = append(rows, row{text: m.Paint("faint", fmt.Sprintf("… %d more in %s; / narrows them", more, status))})
		}
	}
	note := cmp.Or(strings.Join(counts, ", "), "no open ticket")
	if m.filter != "" {
		note += fmt.Sprintf(", of those that match %q", m.filter)
	}
	return append(m.title("BOARD", note), rows...)
}

func (m *model) hosts() []row {
	timeline, width := m.fleet.Timeline, max(10, m.width-58)
	rows := m.title("FLEET", "since "+m.fleet.Summary.Now.Add(-time.Duration(timeline.Seconds)*time.Second).Local().Format(time.TimeOnly)+": ━ a run, x one that was lost, ░ no work")
	well := func(p wire.Post) string { return strconv.FormatBool(p.State == "live") } // the others come first, where there is room for them
	for _, p := range slices.SortedStableFunc(slices.Values(*m.fleet.Fleet), func(a, b wire.Post) int { return cmp.Compare(well(a), well(b)) }) {
		text := m.cell(p.Name, 14) + " " + m.Paint(p.State, m.cell(p.State, 9)) + m.Paint("faint", p.Class)
		if i := slices.IndexFunc(timeline.Lanes, func(l wire.Lane) bool { return l.Host == p.Name }); i >= 0 {
			text = fmt.Sprintf("%s %s%s %s", m.cell(p.Name, 14), m.Paint(p.State, m.cell(p.State, 9)), m.cell(fmt.Sprintf("runs %d/%d  owns %d", p.Running, p.Slots, p.Owns), 28), m.lane(timeline.Lanes[i], width))
		}
		rows = append(rows, row{text, "host " + p.Name, func() tea.Cmd { return m.drain(p) }})
		if more := slices.Concat([]string{p.Detail}, p.Runs, p.Agents); m.pane > 0 || p.Detail != "" {
			rows = append(rows, row{text: strings.Repeat(" ", 15) + m.Paint("faint", m.Plain(strings.TrimSpace(strings.Join(more, " "))))})
		}
	}
	for _, f := range timeline.Failovers[max(0, len(timeline.Failovers)-2):] {
		rows = append(rows, row{text: m.Paint("lost", "failover") + m.Plain(fmt.Sprintf(" %s from %s to %s, %v ago", f.Ticket, f.From, cmp.Or(f.To, string(f.Status)), m.fleet.Summary.Now.Sub(f.Lost).Round(time.Second)))})
	}
	return rows
}

// lane draws a host's part of the timeline. What went wrong is drawn last, so that nothing hides it.
func (m *model) lane(l wire.Lane, width int) string {
	cells, now := slices.Repeat([]string{m.Paint("faint", "·")}, width), m.fleet.Summary.Now
	at := func(t time.Time) int {
		return min(width-1, max(0, width-1-int(now.Sub(cmp.Or(t, now)).Seconds()*float64(width)/float64(m.fleet.Timeline.Seconds))))
	}
	for _, s := range slices.Concat(l.Runs, l.Outages) {
		for i := at(s.From); i <= at(s.To); i++ {
			cells[i] = m.Paint(s.State, map[bool]string{true: "░", false: "━"}[s.Ticket == ""])
		}
	}
	for _, s := range l.Runs {
		if s.State == string(board.Lost) {
			cells[at(s.To)] = m.Paint(s.State, "x")
		}
	}
	return strings.Join(cells, "")
}
