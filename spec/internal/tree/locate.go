package tree

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// Locate returns the place in the file of a byte in the text of one of the chunk's scalars.
// The text has lost its quotes, escapes and indentation, so each of its characters is sought in turn in what was written.
func (c Chunk) Locate(n *Node, offset int) Position {
	if n.Position.File != c.Start.File || n.Position.Line < c.Start.Line || c.Start.Line == 0 {
		return n.Position
	}
	start := cursor{line: c.Start.Line, column: c.Start.Column}
	from := start.advance(c.Text, n.Position.Line, n.Position.Column)
	written, at := c.Text[from:], 0
	if len(written) > 0 && (written[0] == '|' || written[0] == '>') {
		at = bytes.IndexByte(written, '\n') + 1 // a comment may follow the block's sign
	}
	last := at
	for i, r := range n.Text {
		if i > offset {
			break
		}
		if found := bytes.IndexRune(written[at:], r); found >= 0 && !unicode.IsSpace(r) {
			last = at + found
			_, size := utf8.DecodeRune(written[last:])
			at = last + size
		}
	}
	return n.Position.After(written[:last])
}

// Offset returns where a line and a column, counted as the parser counts them, are in the chunk's text.
func (c Chunk) Offset(line, column int) int {
	start := cursor{line: 1, column: 1}
	return start.advance(c.Text, line, column)
}
