package wire

import (
	"cmp"
	"time"

	"muster/internal/board"
	"muster/internal/health"
)

// Overview is all that the page and muster top show of a fleet. In a stream, a line leaves out each part that has not changed.
type Overview struct {
	Summary  *Summary  `json:"summary,omitempty"`
	Needs    *[]Need   `json:"needs,omitempty" doc:"The 50 most pressing."`
	Board    *[]Column `json:"board,omitempty"`
	Fleet    *[]Post   `json:"fleet,omitempty"`
	Timeline *Timeline `json:"timeline,omitempty"`
}

// Over returns an earlier overview, with the parts that a line has.
func (o Overview) Over(old Overview) Overview {
	return Overview{cmp.Or(o.Summary, old.Summary), cmp.Or(o.Needs, old.Needs), cmp.Or(o.Board, old.Board), cmp.Or(o.Fleet, old.Fleet), cmp.Or(o.Timeline, old.Timeline)}
}

// Summary is the fleet in one sentence, and the figures in it.
type Summary struct {
	Sentence string `json:"sentence"`
	Verdict  string `json:"verdict" doc:"The start of the sentence."`
	Level    string `json:"level" enum:"well,attention,trouble,stale"`

	HostsUp  int       `json:"hosts_up"`
	Hosts    int       `json:"hosts"`
	Running  int       `json:"running"`
	Needs    int       `json:"needs"`
	Landed   *Landing  `json:"last_landing,omitempty"`
	Spent    float64   `json:"spent_today"`
	Cap      float64   `json:"cap"`
	Survives int       `json:"survives"`
	Paused   bool      `json:"paused"`
	Now      time.Time `json:"now" doc:"By this host's clock. Every line of a stream has a summary, and one comes every 2 s."`

	Host     string          `json:"host"`
	Actor    string          `json:"actor"`
	ReadOnly bool            `json:"read_only"`
	Operates bool            `json:"operates" doc:"The caller may pause, drain, and set a command."`
	Projects []string        `json:"projects"`
	Notices  []health.Notice `json:"notices" doc:"Those that are not among the needs."`
}

// Landing is a ticket that has landed.
type Landing struct {
	Key string    `json:"key"`
	At  time.Time `json:"at"`
}

// Column is the tickets in one status that match a selection.
type Column struct {
	Status board.Status `json:"status"`
	Count  int          `json:"count" doc:"For done and canceled, of those that have finished lately."`
	Cards  []Card       `json:"cards" doc:"The first few, by priority and then by key; if they are finished, the latest first."`
}

// Card is a ticket at a glance.
type Card struct {
	Key      string  `json:"key"`
	Title    string  `json:"title"`
	Priority string  `json:"priority"`
	Role     string  `json:"role"`
	Project  string  `json:"project,omitempty"`
	Host     string  `json:"host,omitempty" doc:"Where it runs, or last ran."`
	Agent    string  `json:"agent,omitempty" doc:"Of that run, or else the person or outside agent who has it."`
	Phase    string  `json:"phase,omitempty"`
	Round    int     `json:"round"`
	Cost     float64 `json:"cost,omitempty"`
	Waiting  string  `json:"waiting,omitempty"`
	Stalled  bool    `json:"stalled,omitempty"`
}

// Post is a host, with what it runs and owns.
type Post struct {
	Host
	Draining bool     `json:"draining"`
	Runs     []string `json:"runs"`
	Owns     int      `json:"owns" doc:"The tickets in todo for which it ranks first among the hosts that could take them."`
	Next     []string `json:"next" doc:"The first three of those."`
}

// Timeline is what each worker has done lately.
type Timeline struct {
	Seconds   int        `json:"seconds" doc:"How far back it goes: no further than the window, or than there is anything to show."`
	Lanes     []Lane     `json:"lanes"`
	Failovers []Failover `json:"failovers"`
}

// Lane is one worker's part of a timeline.
type Lane struct {
	Host    string    `json:"host"`
	Runs    []Stretch `json:"runs" doc:"The latest, and any that a failover ended or began."`
	Outages []Stretch `json:"outages"`
}

// Stretch is a run, or a time in which a host took no work.
type Stretch struct {
	Ticket string    `json:"ticket,omitempty"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to,omitzero" doc:"It is absent while this lasts."`
	State  string    `json:"state" doc:"A run's outcome or running; or challenged, lost, stopped or held."`
}

// Failover is a ticket that lost its host.
type Failover struct {
	Ticket  string       `json:"ticket"`
	From    string       `json:"from"`
	To      string       `json:"to,omitempty"`
	Status  board.Status `json:"status" doc:"Of the ticket, now."`
	Lost    time.Time    `json:"lost"`
	Resumed time.Time    `json:"resumed,omitzero"`
}

// Diff is what a project's ticket changes.
type Diff struct {
	Commit string `json:"commit,omitempty" doc:"It is absent until something has been pushed."`
	Text   string `json:"text"`
	Cut    bool   `json:"cut,omitempty" doc:"There is more than the 1 MiB that is given."`
}

// SignIn is a link that signs one browser in, once, within a minute.
type SignIn struct {
	URL string `json:"url"`
}
