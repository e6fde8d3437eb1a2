package trackers

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// LoadOpenAPI reads GitHub's description of its REST API. With no such file it returns nil, and nothing is held to it.
func LoadOpenAPI(path string) (*openapi3.T, error) {
	if _, err := os.Stat(path); os.IsNotExist(err) {
		return nil, nil
	}
	return openapi3.NewLoader().LoadFromFile(path)
}

// exchange is one call of a documented route.
type exchange struct {
	*Server
	input *openapi3filter.RequestValidationInput
}

var parameterPattern = regexp.MustCompile(`\{(\w+)\}`)

// begin holds a request to its route's description.
func (s *Server) begin(spec *openapi3.T, path string, r *http.Request) exchange {
	if spec == nil {
		return exchange{Server: s}
	}
	item := spec.Paths.Value(path)
	route := &routers.Route{Spec: spec, Path: path, PathItem: item, Method: r.Method, Operation: item.GetOperation(r.Method)}
	input := &openapi3filter.RequestValidationInput{
		Request: r, Route: route, PathParams: map[string]string{},
		Options: &openapi3filter.Options{SkipSettingDefaults: true, IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
	}
	for _, name := range parameterPattern.FindAllStringSubmatch(path, -1) {
		input.PathParams[name[1]] = r.PathValue(name[1])
	}
	for name := range r.URL.Query() {
		if route.Operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			s.object("%s has no parameter %s", path, name)
		}
	}
	if err := openapi3filter.ValidateRequest(r.Context(), input); err != nil {
		s.object("%s %s: %.300v", r.Method, path, err)
	}
	return exchange{s, input}
}

// end fills a reply out with what its description requires, and holds it to that.
func (e exchange) end(status int, body value) value {
	if e.input == nil {
		return body
	}
	data, _ := json.Marshal(body)
	_ = json.Unmarshal(data, &body)
	if response := e.input.Route.Operation.Responses.Status(status); response != nil && response.Value.Content["application/json"] != nil {
		body = fill(response.Value.Content["application/json"].Schema.Value, body, true)
	}
	data, _ = json.Marshal(body)
	err := openapi3filter.ValidateResponse(e.input.Request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: e.input, Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(data)), Options: e.input.Options,
	})
	if err != nil {
		e.object("the server's own reply to %s: %.400v", e.input.Route.Path, err)
	}
	return body
}

func fill(schema *openapi3.Schema, v value, given bool) value {
	if choices := slices.Concat(schema.OneOf, schema.AnyOf, schema.AllOf); len(choices) > 0 && (!given || len(schema.AllOf) > 0) {
		return fill(choices[0].Value, v, given)
	}
	switch {
	case given && v == nil, !given && schema.Nullable:
		return nil
	case schema.Type.Is(openapi3.TypeArray):
		items := []value{}
		for _, item := range list(v) {
			items = append(items, fill(schema.Items.Value, item, true))
		}
		return items
	case schema.Type.Is(openapi3.TypeObject):
		filled, _ := v.(object)
		if filled == nil {
			filled = object{}
		}
		for name, property := range schema.Properties {
			if own, has := filled[name]; has || slices.Contains(schema.Required, name) {
				filled[name] = fill(property.Value, own, has)
			}
		}
		return filled
	case given:
		return v
	case len(schema.Enum) > 0:
		return schema.Enum[0]
	case schema.Type.Is(openapi3.TypeString):
		return map[string]string{"date-time": "2030-01-01T00:00:00Z", "uri": "https://github.example/"}[schema.Format]
	case schema.Type.Is(openapi3.TypeBoolean):
		return false
	}
	return 0
}
