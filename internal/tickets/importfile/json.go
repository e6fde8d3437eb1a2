package importfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"strings"
)

// readJSON reads objects one after another, however they are laid out in lines,
// and whether or not they are in an array. After bad JSON it goes on at the next line.
func (f *File) readJSON(data []byte) {
	nextLines := len(data) // the bytes after this line, kept since a whole array may be on it
	for line := 1; !f.full(); {
		rest := bytes.TrimLeft(data, " \t\r\n,[]")
		if len(rest) == 0 {
			return
		}
		line += bytes.Count(data[:len(data)-len(rest)], []byte("\n"))
		if len(rest) <= nextLines {
			text, _, _ := bytes.Cut(rest, []byte("\n"))
			nextLines = len(rest) - len(text)
		}
		size := len(rest) - nextLines
		if comment := rest[0] == '#' || bytes.HasPrefix(rest, []byte("//")); comment {
			data = rest[size:]
			continue
		}
		object := json.RawMessage(rest[:size])
		if !json.Valid(object) {
			object = nil
			if err := json.NewDecoder(bytes.NewReader(rest)).Decode(&object); err != nil {
				f.problem(line, "", "is not JSON: "+err.Error())
			}
		}
		if object != nil {
			f.readObject(line, object)
			size = len(object)
		}
		line += bytes.Count(rest[:size], []byte("\n"))
		data = rest[size:]
	}
}

func (f *File) readObject(line int, object json.RawMessage) {
	if object = bytes.TrimSpace(object); len(object) > maxRowBytes {
		f.problem(line, "", errLongRow.Error())
		return
	}
	row, before := &Row{Line: line}, len(f.Problems)
	isObject := members(object, func(heading string, value json.RawMessage) {
		name := fieldName(heading)
		if _, known := fields[name]; !known {
			f.problem(line, "", unknownField(heading))
		} else if entries, err := entriesOf(name, value); err != nil {
			f.problem(line, name, err.Error())
		} else if wrong := set(row, name, entries); wrong != "" {
			f.problem(line, name, wrong)
		}
	})
	if !isObject {
		f.problem(line, "", `is not an object, such as {"title": "Build", "run": "make"}`)
	} else if len(f.Problems) == before || row.Draft.Title != "" {
		f.Rows = append(f.Rows, row)
	}
}

// members visits the members of valid JSON in order, repeats included, and reports whether it is an object.
func members(object json.RawMessage, visit func(name string, value json.RawMessage)) bool {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, _ := decoder.ReadToken(); open.Kind() != '{' {
		return false
	}
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken()
		name := token.String()
		value, _ := decoder.ReadValue()
		visit(name, value)
	}
	return true
}

// entriesOf reads a value: text, a list of texts, or for env an object of them.
func entriesOf(name string, value json.RawMessage) (entries []string, err error) {
	add := func(prefix string, item json.RawMessage) {
		text, wrong := textOf(item)
		entries, err = append(entries, prefix+text), cmp.Or(err, wrong)
	}
	var list []json.RawMessage
	switch {
	case value[0] == '{' && name == envField:
		members(value, func(variable string, item json.RawMessage) {
			if strings.Contains(variable, "=") {
				err = fmt.Errorf("%.40q is not a variable's name", variable)
			}
			add(variable+"=", item)
		})
	case value[0] == '[' && fields[name].separators != "" && json.Unmarshal(value, &list) == nil:
		for _, item := range list {
			add("", item)
		}
	default:
		text, err := textOf(value)
		return fields[name].split(text), err
	}
	return entries, err
}

// textOf returns a string's text, and a number or a boolean as it is written.
func textOf(value json.RawMessage) (text string, err error) {
	switch value[0] {
	case '"', 'n':
		err = json.Unmarshal(value, &text)
		return text, err
	case '{', '[':
		return "", fmt.Errorf("must be text, not %.40s", value)
	}
	return string(value), nil
}
