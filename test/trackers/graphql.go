package trackers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
	"github.com/vektah/gqlparser/v2/validator"
	"github.com/vektah/gqlparser/v2/validator/rules"
)

// value is anything that JSON can hold. In an object it may also be a resolver, or a failure.
type (
	value    = any
	object   = map[string]value
	resolver = func(arguments object) value
	failure  struct{ body object }
)

// LoadSchema reads a service's GraphQL schema. With no such file it returns nil, and operations are only parsed.
func LoadSchema(path string) (*ast.Schema, error) {
	text, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	document, err := parser.ParseSchemas(validator.Prelude, &ast.Source{Name: path, Input: string(text)})
	if err != nil {
		return nil, err
	}
	// GitHub deprecates fields that their interfaces do not, which the validator refuses.
	for _, definition := range document.Definitions {
		for _, field := range definition.Fields {
			field.Directives = slices.DeleteFunc(field.Directives, func(d *ast.Directive) bool { return d.Name == "deprecated" })
		}
	}
	return validator.ValidateSchemaDocument(document)
}

// operation is one request to a GraphQL endpoint.
type operation struct {
	*Server
	document  *ast.QueryDocument
	variables object
	errors    []value
}

// parse returns nil for an operation that the schema does not allow.
func (s *Server) parse(schema *ast.Schema, r *http.Request) *operation {
	var request struct {
		Query     string
		Variables object
	}
	decoder := json.NewDecoder(r.Body)
	decoder.UseNumber()
	err := decoder.Decode(&request)
	o := &operation{Server: s, variables: request.Variables}
	if err == nil {
		o.document, err = parser.ParseQuery(&ast.Source{Input: request.Query})
	}
	if err == nil && schema != nil {
		if problems := validator.ValidateWithRules(schema, o.document, rules.NewDefaultRules()); len(problems) > 0 {
			err = problems
		} else {
			_, err = validator.VariableValues(schema, o.document.Operations[0], request.Variables)
		}
	}
	if err != nil {
		s.object("%v, in %.80s", err, request.Query)
		return nil
	}
	return o
}

func (o *operation) mutates() bool { return o.document.Operations[0].Operation == ast.Mutation }

func (o *operation) run(root object) object {
	answer := object{"data": o.pick(root, o.document.Operations[0].SelectionSet, nil)}
	if len(o.errors) > 0 {
		answer["errors"] = o.errors
	}
	return answer
}

// fields flattens the fragments that apply to a type. With no type, all do.
func (o *operation) fields(selections ast.SelectionSet, typename string) (fields []*ast.Field) {
	for _, selection := range selections {
		switch s := selection.(type) {
		case *ast.Field:
			fields = append(fields, s)
		case *ast.FragmentSpread:
			fields = append(fields, o.fields(o.document.Fragments.ForName(s.Name).SelectionSet, typename)...)
		case *ast.InlineFragment:
			if s.TypeCondition == cmp.Or(typename, s.TypeCondition) {
				fields = append(fields, o.fields(s.SelectionSet, typename)...)
			}
		}
	}
	return fields
}

func (o *operation) arguments(f *ast.Field) object {
	given := object{}
	for _, a := range f.Arguments {
		given[a.Name], _ = a.Value.Value(o.variables) // it has been parsed
	}
	return given
}

func (o *operation) pick(from value, selections ast.SelectionSet, path []value) value {
	switch from := from.(type) {
	case []value:
		list := make([]value, len(from))
		for i, item := range from {
			list[i] = o.pick(item, selections, path)
		}
		return list
	case failure:
		from.body["path"] = path
		o.errors = append(o.errors, from.body)
		return nil
	case object:
		picked := object{}
		for _, f := range o.fields(selections, text(from["__typename"])) {
			found, known := from[f.Name]
			if resolve, lazy := found.(resolver); lazy {
				found = resolve(o.arguments(f))
			}
			if !known || found == nil && f.Definition != nil && f.Definition.Type.NonNull {
				o.object("the server has no value for %s", f.Name)
			}
			picked[f.Alias] = o.pick(found, f.SelectionSet, append(slices.Clip(path), f.Alias))
		}
		return picked
	}
	return from
}

func text(v value) string {
	if v == nil {
		return ""
	}
	return fmt.Sprint(v)
}

func number(v value) int {
	n, _ := strconv.Atoi(text(v))
	return n
}

// at follows a path of keys.
func at(v value, path string) value {
	for key := range strings.SplitSeq(path, ".") {
		from, _ := v.(object)
		v = from[key]
	}
	return v
}

func list(v value) []value {
	items, _ := v.([]value)
	return items
}

// paged serves a list in pages of up to a size. A cursor is an index.
func paged[T any](s *Server, most int, items []T, show func(T) value) resolver {
	return func(a object) value {
		size, from := number(a["first"])+number(a["last"]), number(a["after"])
		if size < 1 || size > most {
			s.object("a page of %d was asked for, and the limit is %d", size, most)
		} else if a["last"] != nil {
			from = max(0, len(items)-size)
		}
		nodes, to := []value{}, min(len(items), from+size)
		for _, item := range items[min(from, to):to] {
			nodes = append(nodes, show(item))
		}
		info := object{"hasNextPage": to < len(items), "hasPreviousPage": from > 0, "endCursor": nil}
		if len(nodes) > 0 {
			info["endCursor"] = fmt.Sprint(to)
		}
		return object{"nodes": nodes, "pageInfo": info}
	}
}

func reply(w http.ResponseWriter, status int, body value) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
