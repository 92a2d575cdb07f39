// Package edit changes values in a YAML or JSON file by their place in its text, and leaves every other byte as it is.
package edit

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/invctl/invctl/spec/internal/tree"
)

// File is a file's text, with the edits that are to be made to it.
type File struct {
	name    string
	saved   []byte // as UTF-8, with the file's own marks and line ends
	encode  func([]byte) ([]byte, error)
	text    []byte // as it is parsed
	chunks  []tree.Chunk
	docs    map[tree.Position]*Document
	splices []splice
}

// splice replaces a part of the parsed text.
type splice struct {
	from, to int
	text     string
}

// Open takes a file's bytes.
func Open(name string, data []byte) (*File, error) {
	f := &File{name: name, docs: map[tree.Position]*Document{}}
	var err error
	if f.saved, f.encode, err = tree.ToUTF8(data); err == nil {
		f.text, err = tree.Clean(f.saved)
	}
	f.chunks = slices.Collect(tree.Split(name, f.text))
	return f, err
}

// Text returns the file as it was, for people to read.
func (f *File) Text() []byte { return f.text }

// Bytes returns the file with its edits, in its own encoding and with its own line ends.
func (f *File) Bytes() ([]byte, error) {
	splices := slices.Clone(f.splices)
	for _, doc := range f.docs {
		splices = append(splices, doc.splices()...)
	}
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	lineEnd := []byte("\n")
	if first := bytes.IndexAny(f.saved, "\r\n"); first >= 0 && f.saved[first] == '\r' {
		if lineEnd = []byte("\r\n"); !bytes.HasPrefix(f.saved[first:], lineEnd) {
			lineEnd = []byte("\r")
		}
	}
	var out []byte
	at := aligner{saved: f.saved, text: f.text}
	done := 0
	for _, s := range splices {
		if s.from < at.inText {
			return nil, errors.New("two edits overlap")
		}
		out = append(out, f.saved[done:at.advance(s.from)]...)
		out, done = append(out, bytes.ReplaceAll([]byte(s.text), []byte("\n"), lineEnd)...), at.advance(s.to)
	}
	return f.encode(append(out, f.saved[done:]...))
}

// aligner finds where places of the parsed text, which it is asked for in order, are in the saved one.
type aligner struct {
	saved, text     []byte
	inSaved, inText int
}

func (a *aligner) advance(offset int) int {
	const mark = "\uFEFF"
	for {
		rest := a.saved[a.inSaved:]
		switch {
		case bytes.HasPrefix(rest, []byte(mark)) && !bytes.HasPrefix(a.text[a.inText:], []byte(mark)):
			a.inSaved += len(mark)
		case a.inText == offset:
			return a.inSaved
		case bytes.HasPrefix(rest, []byte("\r\n")):
			a.inSaved, a.inText = a.inSaved+2, a.inText+1
		default:
			a.inSaved, a.inText = a.inSaved+1, a.inText+1
		}
	}
}

// offsetOf returns where a chunk starts in the text, of which it is a slice.
func (f *File) offsetOf(chunk tree.Chunk) int { return cap(f.text) - cap(chunk.Text) }

// Document returns the one that starts at a place.
func (f *File) Document(at tree.Position) (*Document, error) {
	i, exact := slices.BinarySearchFunc(f.chunks, at, func(chunk tree.Chunk, at tree.Position) int {
		return cmp.Or(chunk.Start.Line-at.Line, chunk.Start.Column-at.Column)
	})
	if !exact {
		i--
	}
	if i < 0 {
		return nil, errNotFound
	}
	chunk := f.chunks[i]
	if f.docs[chunk.Start] == nil {
		parsed, err := parse(chunk, f.offsetOf(chunk))
		if err != nil {
			return nil, err
		}
		f.docs[chunk.Start] = parsed
	}
	return f.docs[chunk.Start], nil
}

var errNotFound = errors.New("its place in the file cannot be found")

// RemoveDocument takes out the document at a place, with one of the separators beside it. Comments above it stay.
func (f *File) RemoveDocument(at tree.Position) error {
	doc, err := f.Document(at)
	if err != nil {
		return err
	}
	if i := doc.indexInList(at); i >= 0 {
		doc.changesOf(doc.root, nil).removed[i] = true
		return nil
	}
	from, to := doc.base, doc.base+doc.endOfLine(doc.end(doc.root))
	const separator = "---\n"
	switch taken := slices.ContainsFunc(f.splices, func(s splice) bool { return s.to == from }); {
	case doc.chunk.IsJSON() && !bytes.HasSuffix(f.text[:from], []byte("\n")) && from > 0:
		return errors.New("it is an item of a JSON array: remove it by hand")
	case bytes.HasPrefix(f.text[to:], []byte(separator)):
		to += len(separator)
	case bytes.HasSuffix(f.text[:from], []byte("\n"+separator)) && !taken:
		from -= len(separator)
	}
	f.splices = append(f.splices, splice{from, to, ""})
	return nil
}
