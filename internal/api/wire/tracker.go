package wire

import (
	"muster/internal/ledger"
	"muster/internal/tracker"
)

// ConnectRequest asks for a connection. An issue must match all of the label, the team and the project that are given.
type ConnectRequest struct {
	Tracker       string `json:"tracker" doc:"github or linear."`
	Project       string `json:"project" doc:"The project of Muster's that works its issues."`
	Name          string `json:"name,omitempty" doc:"The default is the tracker and the project. One of the same name is replaced."`
	Label         string `json:"label,omitempty" maxLength:"200" doc:"If nothing else selects, the default is muster."`
	Team          string `json:"team,omitempty" maxLength:"200" doc:"On Linear: a team's key or name."`
	LinearProject string `json:"linear_project,omitempty" maxLength:"200"`
	Repo          string `json:"repo,omitempty" doc:"On GitHub: OWNER/NAME. The default is the project's."`
	NoIssues      bool   `json:"no_issues,omitempty" doc:"On GitHub: only pull requests."`
	Token         string `json:"token,omitempty" doc:"It is sealed for the fleet. Without it, the secret must have a value."`
	Secret        string `json:"secret,omitempty" doc:"The name of the token's secret."`
	WebhookKey    string `json:"webhook_key,omitempty" doc:"What the service signs its webhooks with."`
	API           string `json:"api,omitempty" doc:"The API's URL, as for GitHub Enterprise Server."`
	Every         string `json:"every,omitempty" doc:"How often to poll. The default is 10s."`
	DryRun        bool   `json:"dry_run,omitempty"`
}

// Connected is the answer.
type Connected struct {
	ledger.Connection
	Issues []tracker.Prospect `json:"issues" doc:"In a dry run: each open issue that is selected."`
	Vacant bool               `json:"vacant,omitempty" doc:"No open issue is selected yet, as when a label is misspelt."`
}

// Connection is a connection as it stands.
type Connection struct {
	ledger.Connection
	Poller  string `json:"poller" doc:"The host that polls it."`
	Trouble string `json:"trouble,omitempty"`
}
