package spec

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/invctl/invctl/spec/internal/edit"
	"github.com/invctl/invctl/spec/internal/emit"
	"github.com/invctl/invctl/spec/internal/tree"
)

// Revision amends files in memory, and writes them once all is known to be right.
type Revision struct {
	// Files are as the amended text loads, with their secrets read.
	Files *Files

	in       Input
	schemas  []*Schema
	getenv   func(string) string
	original map[string][]byte
}

// NewRevision loads files that are to be amended.
func NewRevision(in Input, schemas []*Schema, getenv func(string) string) (*Revision, error) {
	if slices.Contains(in.Paths, "-") {
		return nil, errors.New("standard input cannot be rewritten: name files with -f")
	}
	in.spreads = map[*Document]spreads{}
	r := &Revision{in: in, schemas: schemas, getenv: getenv, original: map[string][]byte{}}
	var err error
	r.Files, err = r.load(nil)
	return r, err
}

func (r *Revision) load(revised map[string][]byte) (*Files, error) {
	in := r.in
	in.revised = revised
	files, err := Load(in, r.schemas)
	if err == nil {
		err = files.ReadSecrets(r.getenv)
	}
	return files, err
}

// Refusal is an amendment that was not made, and why.
type Refusal struct {
	Amendment
	Reason string
}

// Amend makes those of the amendments that can be made in the text. Each document of Files is a new one afterwards.
// It checks that the result loads, and says just what was intended.
func (r *Revision) Amend(amendments []Amendment) (refused []Refusal) {
	var byDocument [][]Amendment
	place, scratch := map[*Document]int{}, map[string]*edit.File{}
	for _, a := range amendments {
		if err := r.write(scratch, a); err != nil {
			refused = append(refused, Refusal{a, err.Error()})
			continue
		}
		if _, known := place[a.Document]; !known {
			place[a.Document], byDocument = len(byDocument), append(byDocument, nil)
		}
		byDocument[place[a.Document]] = append(byDocument[place[a.Document]], a)
	}
	files, revised := r.Files, r.in.revised
	var accepted []Amendment
	// Nearly always the first try holds. Otherwise halving finds the documents at fault, and then their amendments.
	var try func(groups [][]Amendment)
	try = func(groups [][]Amendment) {
		more := slices.Concat(accepted, slices.Concat(groups...))
		loaded, texts, err := r.attempt(more)
		switch {
		case err == nil:
			files, revised, accepted = loaded, texts, more
		case len(groups) > 1:
			try(groups[:len(groups)/2])
			try(groups[len(groups)/2:])
		case len(groups[0]) > 1:
			try(slices.Collect(slices.Chunk(groups[0], 1)))
		default:
			refused = append(refused, Refusal{groups[0][0], err.Error()})
		}
	}
	if len(byDocument) > 0 {
		try(byDocument)
	}
	r.Files, r.in.revised = files, revised
	return refused
}

func (r *Revision) write(open map[string]*edit.File, a Amendment) (err error) {
	path := a.Document.Position.File
	if open[path] == nil {
		if r.original[path] == nil {
			if r.original[path], err = os.ReadFile(path); err != nil {
				return err
			}
		}
		data, ok := r.in.revised[path]
		if !ok {
			data = r.original[path]
		}
		if open[path], err = edit.Open(path, data); err != nil {
			return err
		}
	}
	return a.writeTo(open[path], r.in.spreads[a.Document])
}

func (r *Revision) attempt(amendments []Amendment) (_ *Files, revised map[string][]byte, err error) {
	open, byDocument := map[string]*edit.File{}, map[*Document][]Amendment{}
	for _, a := range amendments {
		err, byDocument[a.Document] = errors.Join(err, r.write(open, a)), append(byDocument[a.Document], a)
	}
	revised = map[string][]byte{}
	maps.Copy(revised, r.in.revised)
	for path, file := range open {
		var failure error
		revised[path], failure = file.Bytes()
		err = errors.Join(err, failure)
	}
	if err != nil {
		return nil, nil, err
	}
	files, err := r.load(revised)
	if first, ok := errors.AsType[*Error](err); ok {
		return nil, nil, errors.New("the file would not load: " + first.Message)
	} else if err != nil {
		return nil, nil, err
	}
	var intended []*Document
	for _, doc := range r.Files.Documents {
		if byDocument[doc] != nil {
			doc = amended(doc, byDocument[doc])
		}
		if doc != nil {
			intended = append(intended, doc)
		}
	}
	if !slices.EqualFunc(intended, files.Documents, sayTheSame) || files.Inventory != r.Files.Inventory {
		return nil, nil, errors.New("editing it there would also change something else in the document")
	}
	return files, revised, nil
}

func sayTheSame(a, b *Document) bool {
	var e encoder
	return a.Site == b.Site && bytes.Equal(emit.Document(nil, e.document(a)), emit.Document(nil, e.document(b)))
}

// FileChange is a file before and after a Revision, as UTF-8 with plain line ends.
type FileChange struct {
	Path          string
	Before, After []byte
}

// Changes lists the files that Write would change.
func (r *Revision) Changes() (changes []FileChange) {
	for _, path := range slices.Sorted(maps.Keys(r.in.revised)) {
		if !bytes.Equal(r.original[path], r.in.revised[path]) {
			before, _ := tree.Clean(r.original[path]) // both have loaded
			after, _ := tree.Clean(r.in.revised[path])
			changes = append(changes, FileChange{path, before, after})
		}
	}
	return changes
}

// Write replaces each changed file at one stroke, and deletes one that has nothing left.
// It writes none if somebody has saved one of them meanwhile.
func (r *Revision) Write() error {
	changes := r.Changes()
	for _, change := range changes {
		if now, err := os.ReadFile(change.Path); err != nil || !bytes.Equal(now, r.original[change.Path]) {
			return errors.Join(fmt.Errorf("nothing was written: %s has changed since it was read", change.Path), err)
		}
	}
	for _, change := range changes {
		var err error
		if len(bytes.TrimSpace(change.After)) == 0 {
			err = os.Remove(change.Path)
		} else {
			err = replaceFile(realPath(change.Path), r.in.revised[change.Path])
		}
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", change.Path, err)
		}
	}
	return nil
}

func replaceFile(path string, data []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".invctl-*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(info.Mode().Perm()), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
