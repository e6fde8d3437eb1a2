package history

import (
	"slices"

	"muster/internal/board"
	"muster/ownership"
)

// oneWriter is P1. Every run has a claim of its own, what a ticket delivers is the
// result of the run that holds it, and a branch never goes back to an older run.
func oneWriter(h *History, violated report) {
	claims, holder, ended := map[Run]string{}, map[board.Key]Run{}, h.did(Succeeds, Approves)
	for _, e := range h.Ledger() {
		switch run := (Run{e.Ticket, e.Generation}); {
		case e.Name == board.TicketClaimed:
			if run.Generation <= holder[e.Ticket].Generation {
				violated("%v was claimed after %v", run, holder[e.Ticket])
			}
			claims[run], holder[e.Ticket] = e.Host, run
		case e.Name == board.TicketLanding && claims[run] == "":
			claims[run] = e.Host
		case delivers(e) && run != holder[e.Ticket]:
			violated("%v delivered, while the claim was that of %v", run, holder[e.Ticket])
		case delivers(e) && ended[run].Host == "" && !h.Tickets[e.Ticket].Lands:
			// A project's run may deliver a phase that an earlier one finished, and P6 checks its commit.
			violated("%v delivered a result that it never had", run)
		}
	}
	for _, tick := range h.Ticks {
		if claims[tick.Run] != tick.Host {
			violated("%v worked on %s, and its claim is that of %q", tick.Run, tick.Host, claims[tick.Run])
		}
	}
	inOrder(h.Pushes, "was pushed", violated)
}

// delivers reports whether an event is a run's delivery. One that needs no review goes straight to done.
func delivers(e board.Event) bool {
	return e.Name == board.TicketDelivered || e.Name == board.TicketDone && e.Actor == board.RunActor(e.Ticket)
}

// noOverlap is P2. No run takes a step once a later run of its ticket has.
func noOverlap(h *History, violated report) {
	runs := make([]Run, len(h.Ticks))
	for i, tick := range h.Ticks {
		runs[i] = tick.Run
	}
	inOrder(runs, "took a step", violated)
}

func inOrder(runs []Run, did string, violated report) {
	latest := map[board.Key]ownership.Generation{}
	for _, run := range runs {
		if run.Generation < latest[run.Ticket] {
			violated("%v %s after run %d", run, did, latest[run.Ticket])
		}
		latest[run.Ticket] = max(latest[run.Ticket], run.Generation)
	}
}

// nothingLost is P3. Every host has one history, and it holds each acknowledged write.
func nothingLost(h *History, violated report) {
	ledger, comments := h.Ledger(), map[Ack]bool{}
	for host, own := range h.Events {
		if !slices.EqualFunc(own, ledger, func(a, b board.Event) bool { return a.Time.Equal(b.Time) && a.Name == b.Name && a.Ticket == b.Ticket }) {
			violated("the %d events of %s are not the fleet's %d", len(own), host, len(ledger))
		}
	}
	for _, e := range ledger {
		if e.Name == board.TicketCommented {
			comments[Ack{Ticket: e.Ticket, Comment: e.Message}] = true
		}
	}
	for _, ack := range h.Acks {
		if ack.Title != "" && h.Tickets[ack.Ticket].Title != ack.Title || ack.Comment != "" && !comments[ack] {
			violated("%q on %s was acknowledged, and is gone", ack.Title+ack.Comment, ack.Ticket)
		}
	}
}

// nothingStranded is P4. A ticket that waits says why, and each has finished or is before a person.
func nothingStranded(h *History, violated report) {
	for _, t := range h.Waits {
		if t.Waiting == "" {
			violated("%s was %s, and did not say why", t.Key, t.Status)
		}
	}
	for _, t := range h.Tickets {
		if t.Status == board.InReview && t.Review != 0 {
			t = h.Tickets[t.Review]
		}
		if t.Status != board.Done && t.Status != board.Canceled && (t.Status != board.Blocked || t.Waiting == "") {
			violated("%s is still %s: %s", t.Key, t.Status, t.Waiting)
		}
	}
}

// The bounds as the manual gives them, so that a change to the product's own does not move them.
const attempts, returns, takeovers = 3, 3, 5

// cyclesStop is P5. No cycle passes its bound, and only a run's own failure costs an attempt.
func cyclesStop(h *History, violated report) {
	type spent struct{ attempts, returns, takeovers int }
	all, failed := map[board.Key]spent{}, h.did(Fails)
	claimed := map[board.Key]ownership.Generation{}
	for _, e := range h.Ledger() {
		s, run := all[e.Ticket], Run{e.Ticket, e.Generation}
		switch e.Name {
		case board.TicketClaimed:
			if claimed[e.Ticket] = e.Generation; s.attempts >= attempts || s.returns >= returns || s.takeovers >= takeovers {
				violated("%v started, having spent %+v", run, s)
			}
		case board.TicketLanding:
			claimed[e.Ticket] = e.Generation
		case board.TicketFailed:
			if s.attempts++; failed[run].Host == "" {
				violated("%v was charged an attempt, and had not failed: %s", run, e.Message)
			}
		case board.TicketReleased:
			if e.Generation > claimed[e.Ticket] {
				s.takeovers++
			}
		case board.TicketRejected, board.TicketRefused:
			s.returns++
		case board.TicketReturned:
			s.attempts = 0
		case board.TicketRetried, board.TicketRepulled:
			s = spent{}
		default:
		}
		all[e.Ticket] = s
	}
}

// doneIsChecked is P6. A ticket that is done has this round's delivery, another run's approval of that commit, and its landing.
func doneIsChecked(h *History, violated report) {
	type round struct{ delivered, approved bool }
	rounds, approvals := map[board.Key]round{}, map[board.Key][]string{}
	for _, e := range h.Ledger() {
		switch {
		case delivers(e):
			rounds[e.Ticket] = round{delivered: true}
		case e.Name == board.TicketApproved:
			rounds[e.Ticket] = round{rounds[e.Ticket].delivered, e.Actor != board.RunActor(e.Ticket)}
		case e.Name == board.TicketReturned:
			delete(rounds, e.Ticket)
		}
	}
	for run, tick := range h.did(Approves) {
		approvals[run.Ticket] = append(approvals[run.Ticket], tick.To)
	}
	for _, t := range h.Tickets {
		switch {
		case t.Status != board.Done:
		case !rounds[t.Key].delivered || t.Evidence == 0:
			violated("%s is done, with no evidence delivered in this round", t.Key)
		case t.Mode != board.Off && (!rounds[t.Key].approved || t.Review == t.Key || !slices.Contains(approvals[t.Review], t.Commit)):
			violated("%s is done, and no other run approved what it delivered (%q)", t.Key, t.Commit)
		case t.Lands && (!h.Landed[t.Commit] || !h.Landed[t.Landed]):
			violated("%s is done, and the base lacks its commit %q or its landing %q", t.Key, t.Commit, t.Landed)
		}
	}
}

// workIsKept is P7. Every edit can still be found, unless its disk was destroyed.
func workIsKept(h *History, violated report) {
	for _, tick := range h.Ticks {
		if tick.Did == Edits && !h.Kept[tick.To] && !h.Wiped[tick.Run] {
			violated("%s, which %v made on %s, is nowhere", tick.To, tick.Run, tick.Host)
		}
	}
}
