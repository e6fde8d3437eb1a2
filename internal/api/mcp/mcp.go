// Package mcp serves the board to agents over the Model Context Protocol.
//
// Its tools are the API's own operations, as the OpenAPI document describes them.
// Each call goes to the daemon under one token, so it holds no rule of its own.
package mcp

import (
	"context"
	_ "embed"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"muster/internal/api"
	"muster/internal/api/client"
	"muster/internal/api/wire"
	"muster/internal/board"
)

// Skill teaches an agent the board.
//
//go:embed SKILL.md
var Skill string

// session is one agent's connection.
type session struct {
	api    *client.Client
	actor  board.Actor
	claims sync.Map // the generation of each ticket that it has claimed, as JSON
}

// NewServer returns a server with the tools that a client's token can use.
func NewServer(ctx context.Context, c *client.Client, version string) (*sdk.Server, error) {
	status, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	s, document := &session{api: c, actor: board.Actor(status.Actor)}, api.Document()
	_, lesson, _ := strings.Cut(Skill, "\n---\n")
	server := sdk.NewServer(&sdk.Implementation{Name: "muster", Version: version}, &sdk.ServerOptions{Instructions: "You act as " + status.Actor + ".\n" + lesson})
	for _, path := range document.Paths {
		for _, op := range []*huma.Operation{path.Get, path.Post, path.Patch} {
			if name, right := api.ToolOf(op); name != "" && s.actor.May(right) == nil && (right == board.Read || !status.ReadOnly) {
				server.AddTool(&sdk.Tool{
					Name: name, Description: op.Summary + ".", InputSchema: inputOf(op, document.Components.Schemas),
					Annotations: &sdk.ToolAnnotations{ReadOnlyHint: right == board.Read, OpenWorldHint: new(false), DestructiveHint: new(name == "cancel" || name == "edit")},
				}, s.handler(name, op))
			}
		}
	}
	return server, nil
}

// inputOf joins an operation's parameters and its body in one schema that refers to no other.
func inputOf(op *huma.Operation, schemas huma.Registry) *huma.Schema {
	input := &huma.Schema{Type: huma.TypeObject, AdditionalProperties: false, Properties: map[string]*huma.Schema{}}
	if op.RequestBody != nil {
		input = inline(op.RequestBody.Content["application/json"].Schema, schemas)
	}
	for _, p := range op.Parameters {
		if p.Name == "follow" { // a tool answers once
			continue
		}
		if input.Properties[p.Name] = p.Schema; p.Required {
			input.Required = append(slices.Clone(input.Required), p.Name)
		}
	}
	return input
}

func inline(s *huma.Schema, schemas huma.Registry) *huma.Schema {
	if s == nil {
		return nil
	} else if s.Ref != "" {
		s = schemas.SchemaFromRef(s.Ref)
	}
	flat := *s
	flat.Items, flat.Properties = inline(s.Items, schemas), maps.Clone(s.Properties)
	for name, property := range s.Properties {
		flat.Properties[name] = inline(property, schemas)
	}
	return &flat
}

func (s *session) handler(name string, op *huma.Operation) sdk.ToolHandler {
	return func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		result := &sdk.CallToolResult{}
		answer, err := s.call(ctx, name, op, r.Params.Arguments)
		if err != nil {
			answer, _ = json.Marshal(wire.Failure{Error: board.AsError(err)}) // it holds only text
			result.IsError = true
		}
		if answer[0] == '{' {
			result.StructuredContent = json.RawMessage(answer)
		}
		result.Content = []sdk.Content{&sdk.TextContent{Text: string(answer)}}
		return result, nil
	}
}

func (s *session) call(ctx context.Context, name string, op *huma.Operation, given json.RawMessage) ([]byte, error) {
	in := arguments{}
	if len(given) > 0 && json.Unmarshal(given, &in) != nil {
		return nil, board.Errorf(board.ValidationFailed, "the arguments are not an object").Try("see the tool's schema")
	} else if in == nil {
		in = arguments{}
	}
	key, _ := board.ParseKey(in.text("key"))
	fenced := op.Method != http.MethodGet && key != 0 && name != "claim" && name != "comment" // which anyone may
	if generation, held := s.claims.Load(key); held && fenced && in["generation"] == nil {
		in["generation"], _ = json.Marshal(generation) // so that another session's claim, under the same name, shuts this one out
	}
	if name == "logs" {
		return s.logs(ctx, in.text("key"))
	} else if name == "list" && in["limit"] == nil {
		in["limit"] = json.RawMessage("25") // an agent's context is small
	}
	path, body := in.request(op)
	answer, err := s.api.Raw(ctx, op.Method, path, body)
	var t wire.Ticket
	if err == nil && (fenced || name == "claim") && json.Unmarshal(answer, &t) == nil {
		if s.claims.Delete(key); t.Holder != nil && *t.Holder == string(s.actor) {
			s.claims.Store(key, t.Generation)
		}
	}
	return answer, err
}

// logs returns the end of a ticket's output.
func (s *session) logs(ctx context.Context, key string) ([]byte, error) {
	const most = 32 << 10
	var out struct {
		Output string `json:"output"`
		Cut    bool   `json:"start_left_out"`
	}
	err := s.api.Logs(ctx, key, false, func(o wire.Output) error {
		if out.Output += o.Text + string(o.Data); o.Note != "" {
			out.Output += "\n-- on " + o.Host + ": " + o.Note + "\n"
		}
		if over := len(out.Output) - most; over > 0 {
			out.Output, out.Cut = out.Output[over:], true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return json.Marshal(out)
}
