package api

import (
	"bufio"
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"muster/internal/api/wire"
	"muster/internal/board"
	"muster/internal/tickets"
)

const linesType = "application/x-ndjson"

func (r router) streamRoutes() {
	route(r, board.Read, ofLines[wire.Event](r, operation(http.MethodGet, "/events", "listEvents", "Stream events, oldest first")), r.events)
	route(r, board.Read, ofLines[wire.Overview](r, operation(http.MethodGet, "/overview", "getOverview", "Get or follow all that the page and muster top show")), r.overview)
	route(r, board.Read, ofLines[wire.Output](r, tool("logs", operation(http.MethodGet, "/tickets/{key}/logs", "readLogs", "Read the output of a ticket's runs"))), r.logs)
	route(r, board.Read, ofLines[tickets.Exported](r, operation(http.MethodGet, "/export", "exportTickets", "Stream open tickets, in a form that an import reads back")), r.export)
}

// ofLines documents an operation's response as one JSON value to a line.
func ofLines[T any](r router, op huma.Operation) huma.Operation {
	schema := r.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
	op.Responses = map[string]*huma.Response{"200": {Description: "One value a line", Content: map[string]*huma.MediaType{linesType: {Schema: schema}}}}
	return op
}

// lines is a response being streamed.
type lines[T any] struct {
	buffer  *bufio.Writer
	encoder *json.Encoder
	control *http.ResponseController
}

func (l lines[T]) send(value T) error { return l.encoder.Encode(value) }

func (l lines[T]) flush() error {
	if err := l.buffer.Flush(); err != nil {
		return err
	}
	return l.control.Flush()
}

func stream[T any](produce func(lines[T]) error) *huma.StreamResponse {
	return download(linesType, func(w http.ResponseWriter) error {
		buffer := bufio.NewWriterSize(w, 32<<10)
		l := lines[T]{buffer, json.NewEncoder(buffer), http.NewResponseController(w)}
		if err := produce(l); err != nil {
			return err
		}
		return l.flush()
	})
}

// download is a response that is written as it is made. A failure breaks the connection, so that one cut short never looks whole.
func download(contentType string, write func(http.ResponseWriter) error) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		_, w := humago.Unwrap(ctx)
		if w.Header().Set("Content-Type", contentType); write(w) != nil {
			panic(http.ErrAbortHandler)
		}
	}}
}
