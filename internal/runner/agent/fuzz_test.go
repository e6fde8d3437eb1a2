package agent

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// fuzzStream checks what any stream leaves behind, and that the event which ends it is heard whatever came before.
func fuzzStream(f *testing.F, last string, read func(Turn, *Outcome, io.Reader)) {
	f.Helper()
	f.Fuzz(func(t *testing.T, text string) {
		synctest.Test(t, func(t *testing.T) {
			turn := Turn{Log: io.Discard, Mask: strings.Clone, Progress: func() {}, Began: func(Session) {}}
			var o Outcome
			read(turn, &o, strings.NewReader(text))
			if s := o.Session; s.Input < 0 || s.Output < 0 || s.Cost < 0 {
				t.Fatalf("the next turn would be billed from %+v", s)
			}
			if _, err := json.Marshal(o.Until); err != nil || o.Until.After(time.Now().Add(longestPause)) || o.Trouble == Limited && o.Until.IsZero() {
				t.Fatalf("the account would be parked until %v", o.Until)
			}
			if read(turn, &o, strings.NewReader(text+"\n"+last)); o.Text != "the end" {
				t.Fatalf("the last message is %q", o.Text)
			}
		})
	})
}

func FuzzClaudeStream(f *testing.F) {
	const limited = `{"type":"result","is_error":true,"api_error_status":429,"result":"resets Jan 5, 3pm (Asia/Dhaka)"}`
	f.Add(`{"type":"system","subtype":"init","session_id":"s"}` + "\n" + `{"message":{"content":[{"type":"tool_use","name":"Bash","input":{}},{"type":"text","text":"a"}]}}`)
	f.Add(`{"type":"result","total_cost_usd":0.5,"modelUsage":{"m":{"inputTokens":7,"outputTokens":3}}}`)
	f.Add(`{"type":"result","total_cost_usd":-5,"modelUsage":{"m":{"outputTokens":-3}}}`)
	f.Add(`{"type":"result","modelUsage":{"m":{"inputTokens":9223372036854775807,"cacheReadInputTokens":1}}}`)
	f.Add(`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1799600400000}}` + "\n" + limited) // in milliseconds
	f.Add(limited)
	fuzzStream(f, `{"type":"result","result":"the end"}`, func(t Turn, o *Outcome, r io.Reader) {
		readEvents(r, (&claudeReader{Turn: t, o: o}).take)
	})
}

func FuzzCodexStream(f *testing.F) {
	f.Add(`{"type":"thread.started","thread_id":"s"}` + "\n" + `{"type":"item.completed","item":{"type":"file_change","changes":[{"path":"a"}]}}`)
	f.Add(`{"type":"turn.completed","usage":{"input_tokens":7,"output_tokens":3}}`)
	f.Add(`{"type":"turn.completed","usage":{"input_tokens":-7}}`)
	f.Add(`{"type":"turn.failed","error":{"message":"usage limit; try again in 5 days 22 hours"}}`)
	f.Add(`{"type":"turn.failed","error":{"message":"usage limit; try again at Jan 2nd, 2000 5:43 PM"}}`)
	fuzzStream(f, `{"type":"item.completed","item":{"type":"agent_message","text":"the end"}}`, func(t Turn, o *Outcome, r io.Reader) {
		readEvents(r, func(e codexEvent) { e.apply(t, o) })
	})
}

func TestTheLengthOfAnEvent(t *testing.T) {
	line := func(size int) string { return `"` + strings.Repeat("x", size-2) + `"` }
	for name, c := range map[string]struct {
		stream string
		want   []int
	}{
		"a buffer's worth, with no newline": {line(4096), []int{4096}},
		"at the limit":                      {line(maxLine) + "\n", []int{maxLine}},
		"past it":                           {line(2*maxLine) + "\n" + line(9), []int{9}},
	} {
		var got []int
		if readEvents(strings.NewReader(c.stream), func(e string) { got = append(got, len(e)+2) }); !slices.Equal(got, c.want) {
			t.Errorf("%s: read events of %v bytes", name, got)
		}
	}
}
