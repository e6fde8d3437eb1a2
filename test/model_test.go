package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// said is one request to the model, as a script sees it.
type said struct {
	whole, prompt string // the conversation, and its part from Muster's latest prompt on
	results       int    // of tools, since that prompt
	key           string
}

// answer is what the script has the model do. One field is set.
type answer struct {
	shell, deliver, text string
	refuse               int // an HTTP status
}

// model speaks enough of both vendors' APIs for their agents to follow a script.
type model func(said) answer

var limitResets = time.Now().Add(3 * time.Hour).Truncate(time.Minute)

func (script model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	at := strings.LastIndex(string(body), "You are working for Muster")
	if at < 0 {
		http.NotFound(w, r)
		return
	}
	s := said{whole: string(body), prompt: string(body[at:]), key: r.Header.Get("X-Api-Key") + strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}
	s.results = strings.Count(s.prompt, `"tool_result"`) + strings.Count(s.prompt, `"function_call_output"`)
	switch a := script(s); {
	case a.refuse == http.StatusTooManyRequests:
		w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		w.Header().Set("Anthropic-Ratelimit-Unified-Reset", fmt.Sprint(limitResets.Unix()))
		w.Header().Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		http.Error(w, fmt.Sprintf(`{"type":"error","error":{"type":"usage_limit_reached","message":"limit","plan_type":"plus","resets_at":%d}}`, limitResets.Unix()), a.refuse)
	case a.refuse != 0:
		http.Error(w, `{"type":"error","error":{"type":"authentication_error","message":"invalid key"}}`, a.refuse)
	case strings.HasSuffix(r.URL.Path, "/messages"):
		a.asClaude(w)
	default:
		a.asCodex(w)
	}
}

func quote(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted)
}

// events takes the type of each, and then the rest of its JSON.
func events(w http.ResponseWriter, pairs ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for i := 0; i < len(pairs); i += 2 {
		_, _ = fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", pairs[i], strings.ReplaceAll(pairs[i+1], "ID", fmt.Sprint(time.Now().UnixNano())))
	}
}

func (a answer) asClaude(w http.ResponseWriter) {
	block, delta, stop := `"type":"text","text":""`, `"type":"text_delta","text":`+quote(a.text), "end_turn"
	if name, input := "Bash", `{"command":`+quote(a.shell)+`}`; a.text == "" {
		if a.deliver != "" {
			name, input = "mcp__board__deliver", a.deliver
		}
		block, delta, stop = `"type":"tool_use","id":"toolu_ID","input":{},"name":`+quote(name), `"type":"input_json_delta","partial_json":`+quote(input), "tool_use"
	}
	events(w,
		"message_start", `,"message":{"id":"msg_ID","type":"message","role":"assistant","model":"claude-sonnet-4-5","content":[],"usage":{"input_tokens":1000,"output_tokens":1}}`,
		"content_block_start", `,"index":0,"content_block":{`+block+`}`, "content_block_delta", `,"index":0,"delta":{`+delta+`}`, "content_block_stop", `,"index":0`,
		"message_delta", `,"delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":100}`, "message_stop", "")
}

func (a answer) asCodex(w http.ResponseWriter) {
	item := `"type":"function_call","call_id":"call_ID","name":"exec_command","arguments":` + quote(`{"yield_time_ms":30000,"cmd":`+quote(a.shell)+`}`)
	if a.deliver != "" {
		item = `"type":"function_call","call_id":"call_ID","namespace":"mcp__board","name":"deliver","arguments":` + quote(a.deliver)
	} else if a.text != "" {
		item = `"type":"message","role":"assistant","id":"msg_ID","content":[{"type":"output_text","text":` + quote(a.text) + `}]`
	}
	events(w, "response.created", `,"response":{"id":"resp_ID"}`, "response.output_item.done", `,"item":{`+item+`}`,
		"response.completed", `,"response":{"id":"resp_ID","usage":{"input_tokens":1000,"output_tokens":100,"total_tokens":1100}}`)
}
