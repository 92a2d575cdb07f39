package emit

import (
	"bytes"
	"encoding/json"
)

// JSON appends the entries as an indented item of an array. Bytes that are not UTF-8 become U+FFFD.
func JSON(out []byte, entries Block) []byte {
	indented := bytes.NewBuffer(append(out, "  "...))
	_ = json.Indent(indented, appendJSON(nil, entries), "  ", "  ") // it is valid
	return indented.Bytes()
}

func appendJSON(out []byte, value Value) []byte {
	switch v := value.(type) {
	case Plain:
		if json.Valid([]byte(v)) {
			return append(out, v...)
		}
		return appendJSON(out, Text(v)) // a size
	case Text:
		quoted, _ := json.Marshal(v.escaped())
		return append(out, quoted...)
	case List:
		out = append(out, '[')
		for _, item := range v {
			out = append(appendJSON(out, item), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case Block:
		return appendJSON(out, Map(v))
	}
	out = append(out, '{')
	for _, entry := range value.(Map) {
		out = append(appendJSON(append(appendJSON(out, Text(entry.Key)), ':'), entry.Value), ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}
