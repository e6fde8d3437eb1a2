package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/board/project"
)

// scripted stands in for Claude Code. Its ticket's title says what it does.
const scripted = `prompt=$(cat)
echo '{"type":"system","subtype":"init","session_id":"s","model":"scripted-model"}'
say() { echo '{"type":"assistant","message":{"content":[{"type":"text","text":"'"$1"'"}]}}'; }
result='The cart refuses a quantity below one, with a test.'
case "$MUSTER_PHASE $prompt" in
review*) muster report $MUSTER_TICKET --json | sed 's/VERDICT: /&APPROVE\\nThe check is in the right place./; s/"status":""/"status":"met"/g; s/"cmd":""/"cmd":"go test .\/..."/' | muster deliver $MUSTER_TICKET --report - >&2 ;;
*"sales tax"*) muster move $MUSTER_TICKET awaiting --code E3 --reason 'Should tax be rounded for each line, or once for the order?' >&2 ;;
*Migrate*|*Cache*|*webhook*) say 'Reading the schema.'; while [ -d "$PWD" ]; do sleep 1; done ;;
*) say 'Reading cart.go.'; printf 'package shop\n\nfunc (c *Cart) Add(sku string, n int) error {\n\tif n < 1 {\n\t\treturn ErrQuantity\n\t}\n\tc.lines[sku] += n\n\treturn nil\n}\n' > cart$MUSTER_TICKET.go; echo $MUSTER_TICKET > list; sleep 2
	muster report $MUSTER_TICKET --json | sed 's/"conclusion":"/&'"$result"'/; s/"status":""/"status":"met"/g; s/"cmd":""/"cmd":"go test .\/cart"/' | muster deliver $MUSTER_TICKET --report - >&2 ;;
esac
printf '{"type":"result","subtype":"success","session_id":"s","result":"%s","total_cost_usd":0.%s7,"modelUsage":{"m":{"inputTokens":41000,"outputTokens":2300}}}\n' "$result" $((${MUSTER_TICKET#T-} % 7 + 2))
`

// busy gives a fleet something of everything, a failover included.
func (f *fleet) busy(a *host) {
	f.Helper()
	f.newShop().apply(a, "", "", func(p *project.Project) {
		p.Gate, p.Agents = "test -f list", map[string]project.Agent{"coder": {Kind: project.Claude}, "checker": {Kind: project.Claude}}
	})
	file := func(d board.Draft) string {
		t, _, err := a.API.Add(f.ctx(), d)
		f.must(err)
		return t.Key
	}
	a.ends(file(board.Draft{Title: "Show the delivery date at checkout", Project: "shop"}), board.Done)
	a.says("archive sweep --older-than 0", 0)
	approval := file(board.Draft{Title: "Reject negative quantities in the cart", Project: "shop", Mode: "human", Priority: "high", Body: "A quantity of -1 takes money off the order.\nRefuse it where lines are added.", Accept: []string{"A quantity below one is refused", "A test covers zero"}})
	a.awaitTicket(file(board.Draft{Title: "Add sales tax for Ontario", Project: "shop"}), board.Awaiting)
	a.awaitTicket(file(board.Draft{Title: "Rebuild the search index", Run: "sleep 1"}), board.Done)
	a.awaitsApproval(approval)
	a.awaitTicket(file(board.Draft{Title: "Nightly export to the warehouse", Run: "echo 'no route to the warehouse'; exit 7"}), board.Blocked)
	var long []string
	for _, title := range []string{"Migrate orders to the new schema", "Cache product pages", "Retry failed webhook deliveries"} {
		long = append(long, file(board.Draft{Title: title, Project: "shop"}))
	}
	file(board.Draft{Title: "Drop the old orders table", Project: "shop", After: long[:1]})
	file(board.Draft{Title: "Train the ranking model", Run: "./train.sh", Needs: []string{"gpu"}, Priority: "low"})
	f.eventually("a run on another host", func() bool {
		i := slices.IndexFunc(a.status().Hosts, func(h wire.Host) bool { return h.Running > 0 && h.Name != a.Name })
		if i < 0 || len(printed[[]wire.Ticket](a, "ls --status in_progress")) < 3 {
			return false
		}
		victim := f.host(a.status().Hosts[i].Name)
		victim.kill()
		a.sees(victim, "expired")
		return true
	})
	f.eventually("its work to move", func() bool { return len(printed[[]wire.Ticket](a, "ls --status in_progress")) == 3 })
}

// With -shots DIR this leaves a picture of each view.
func TestEveryViewFitsItsScreenEmptyAndBusy(t *testing.T) {
	if !isolated(t, "chromium") {
		return
	}
	f := emptyFleet(t, "--slots", "4")
	f.fake("claude", "cd - >/dev/null\n"+scripted)
	f.env = []string{"PATH=" + f.dir + "/bin:" + strings.TrimSuffix(binary, "/muster") + ":" + os.Getenv("PATH")}
	a := f.join("atlas")
	p := a.page()
	look := func(state string, views map[string][]string) {
		for route, texts := range views {
			p.visit(route)
			p.shows("main", texts...)
			p.fits(fmt.Sprint(state, "-", route))
		}
	}
	look("empty", map[string][]string{
		"": {"No tickets yet", "Timeline"}, "spend": {"No agent has run"}, "health": {"can read and write the ledger"}, "archive": {"Nothing has been archived"}, "T-9": {"there is no ticket"},
	})
	f.join("birch")
	f.join("cedar", "--label", "linux")
	f.settle()
	f.busy(a)
	look("busy", map[string][]string{
		"": {"Failover", "Approve"}, "board": {"Drop the old orders table", "which is not done yet"}, "fleet": {"Expired"}, "spend": {"Tokens in"}, "health": {"was lost"},
		"archive": {"Show the delivery date"}, "T-3": {"scripted-model", "+package shop", "Reading cart.go"},
	})
	p.press("button", "New ticket")
	p.fits("busy-new")
}
