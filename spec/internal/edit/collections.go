package edit

import (
	"bytes"
	"strings"

	"gopkg.in/yaml.v3"
)

// member is an item of a list, or a key with its value.
type member struct{ from, to int }

func (d *Document) members(n *yaml.Node) (members []member) {
	width := 1
	if n.Kind == yaml.MappingNode {
		width = 2
	}
	for i := 0; i < len(n.Content); i += width {
		members = append(members, member{d.start(n.Content[i]), max(d.end(n.Content[i]), d.end(n.Content[i+width-1]))})
	}
	return members
}

func (d *Document) changeFlow(c *changes) (splices []splice) {
	members, lastKept := d.members(c.node), -1
	for i := range members {
		if !c.removed[i] {
			lastKept = i
		}
	}
	for i, m := range members {
		switch {
		case !c.removed[i]:
		case i < lastKept || lastKept < 0 && i+1 < len(members):
			splices = append(splices, d.cut(m.from, m.to, m.to, members[i+1].from)...)
		case lastKept >= 0:
			splices = append(splices, d.cut(m.from, m.to, members[i-1].to, m.from)...)
		default: // the last of all, with any comma after it
			splices = append(splices, d.cut(m.from, m.to, m.to, d.end(c.node)-1)...)
		}
	}
	at, separator := d.start(c.node)+1, ", "
	if lastKept >= 0 {
		if at = members[lastKept].to; d.leadsLine(members[lastKept].from) && d.startOfLine(members[lastKept].from) > d.start(c.node) {
			separator = ",\n" + string(d.chunk.Text[d.startOfLine(members[lastKept].from):members[lastKept].from])
		}
	}
	var added strings.Builder
	for i, entry := range c.added {
		if i > 0 || lastKept >= 0 {
			added.WriteString(separator)
		}
		added.WriteString(d.write(entry))
	}
	return append(splices, splice{at, at, added.String()})
}

// cut removes a member and the gap beside it. Of a gap that has a comment, it removes only the comma.
func (d *Document) cut(from, to, gapFrom, gapTo int) []splice {
	gap := d.chunk.Text[gapFrom:gapTo]
	if !bytes.Contains(gap, []byte("#")) {
		return []splice{{min(from, gapFrom), max(to, gapTo), ""}}
	}
	splices := []splice{{from, to, ""}}
	if comma := d.skipSpace(gapFrom); comma < gapTo {
		splices = append(splices, splice{comma, comma + 1, ""})
	}
	return splices
}

func (d *Document) changeBlock(c *changes) (splices []splice) {
	text, members, dash, empty := d.chunk.Text, d.members(c.node), "", "{}"
	if c.node.Kind == yaml.SequenceNode {
		dash, empty = "- ", "[]"
		for i, m := range members {
			members[i].from = max(0, bytes.LastIndexByte(text[:m.from], '-'))
		}
	}
	indent := strings.Repeat(" ", members[0].from-d.startOfLine(members[0].from))
	hanging := !d.leadsLine(members[0].from) // it follows the dash of an outer list, which another member must then follow
	for i, m := range members {
		switch {
		case !c.removed[i]:
			hanging = false
		case hanging && i+1 < len(members):
			splices = append(splices, splice{m.from, members[i+1].from, ""})
		case hanging && len(c.added) == 0:
			splices = append(splices, splice{m.from, m.to, empty})
		case hanging:
			splices = append(splices, splice{m.from, m.to, ""})
		default:
			splices = append(splices, splice{d.startOfLine(m.from), d.endOfLine(m.to), ""})
		}
	}
	end := d.endOfLine(members[len(members)-1].to)
	var added strings.Builder
	if len(c.added) > 0 && text[end-1] != '\n' && !c.removed[len(members)-1] {
		added.WriteString("\n")
	}
	for _, entry := range c.added {
		added.WriteString(indent + dash + d.write(entry) + "\n")
	}
	if len(c.removed) == len(members) && len(c.added) == 0 && c.key != nil {
		colon := d.end(c.key)
		colon += bytes.IndexByte(text[colon:], ':') + 1
		splices = append(splices, splice{colon, colon, " " + empty})
	}
	return append(splices, splice{end, end, added.String()})
}
