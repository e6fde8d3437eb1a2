package agent

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// checkBill fails unless a million such sessions can be added up, and stored.
func checkBill(t *testing.T, s Session) {
	t.Helper()
	if min(s.Input, s.Output) < 0 || max(s.Input, s.Output) > math.MaxInt64/1_000_000 || s.Cost < 0 || math.IsInf(s.Cost*1e6, 0) {
		t.Fatalf("it would be billed from %+v", s)
	}
}

// fuzzStream checks what any stream leaves behind, and that the event which ends it is heard whatever came before.
func fuzzStream(f *testing.F, last string, read func(Turn, *Outcome, io.Reader)) {
	f.Helper()
	f.Fuzz(func(t *testing.T, text string) {
		synctest.Test(t, func(t *testing.T) {
			turn := Turn{Log: io.Discard, Mask: strings.Clone, Progress: func() {}, Began: func(Session) {}}
			var o Outcome
			read(turn, &o, strings.NewReader(text))
			checkBill(t, o.Session)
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
	f.Add(`{"type":"result","total_cost_usd":1e308}`)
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

// playACP holds a turn with an agent that says some lines, each once the last has been dealt with, and then exits.
func playACP(t *testing.T, lines ...string) (o Outcome, answers []string, err error) {
	t.Helper()
	heard, in := io.Pipe()
	out, said := io.Pipe()
	go func() {
		for s := bufio.NewScanner(heard); s.Scan(); {
			answers = append(answers, s.Text())
		}
		_, _ = io.Copy(io.Discard, heard)
	}()
	go func() {
		for line := range strings.Lines(strings.Join(lines, "\n")) {
			synctest.Wait()
			_, _ = io.WriteString(said, strings.TrimSuffix(line, "\n")+"\n")
		}
		synctest.Wait()
		_ = said.Close()
	}()
	turn := Turn{Board: []string{"muster"}, Log: io.Discard, Mask: strings.Clone, Progress: func() {}, Began: func(Session) {}}
	err = (&acpClient{turn: turn}).attend(t.Context(), in, out, &o)
	time.Sleep(time.Minute) // the bubble's, which passes once both have ended
	return o, answers, err
}

func FuzzACPStream(f *testing.F) {
	for _, seed := range []string{
		fmt.Sprintf(acpChunk, "a") + "\n" + acpTool, fmt.Sprintf(acpAsk, "Edit"), fmt.Sprintf(acpCost, "0.5"), fmt.Sprintf(acpCost, "-5"), fmt.Sprintf(acpCost, "1e308"),
		acpGreeting + "\n" + acpSession + "\n" + acpEnd, `{"id":3,"error":{"code":-32000,"message":"log in"}}`, `{"id":null,"method":"x"}`,
		`{"id":3,"result":{"stopReason":"refusal","usage":{"inputTokens":9223372036854775807,"outputTokens":-3,"totalTokens":1}}}`,
		`{"id":7,"method":"fs/read_text_file","params":{"sessionId":"s","path":"/a"}}`, `{"id":8,"method":"terminal/create","params":{"sessionId":"s","command":"true"}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		synctest.Test(t, func(t *testing.T) {
			o, _, err := playACP(t, text)
			if checkBill(t, o.Session); err == nil && strings.Count(text, "\n") < 2 {
				t.Fatal("a turn succeeded with fewer than three answers")
			}
			o, answers, err := playACP(t, acpGreeting, acpSession, text, acpTool, fmt.Sprintf(acpChunk, "the end"), acpEnd)
			checkBill(t, o.Session)
			answered := false // by the text, which ends the turn
			readEvents(strings.NewReader(text), func(m acpMessage) {
				var id float64
				answered = answered || m.Method == "" && json.Unmarshal(m.ID, &id) == nil && id == 3
			})
			if o.Session.ID != "s" || !answered && (err != nil || o.Text != "the end") {
				t.Fatalf("the turn ended with %+v, %v", o, err)
			}
			for _, answer := range answers {
				var m acpMessage
				if json.Unmarshal([]byte(answer), &m) != nil || m.Result != nil && !strings.HasPrefix(string(m.Result), `{"outcome":`) {
					t.Fatalf("the agent was given more than a permission: %s", answer)
				}
			}
		})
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
	stream, got := []io.Reader{}, ""
	for piece := strings.Repeat("x", 1<<20); len(stream) < 10*maxLine>>20; {
		stream = append(stream, strings.NewReader(piece))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	readEvents(io.MultiReader(append(stream, strings.NewReader("\n\"next\""))...), func(e string) { got += e })
	if runtime.ReadMemStats(&after); got != "next" || after.TotalAlloc-before.TotalAlloc > 8*maxLine {
		t.Errorf("ten times past it: read %.20q, and allocated %d MiB", got, (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}
