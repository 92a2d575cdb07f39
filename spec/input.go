package spec

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec/internal/expand"
	"github.com/invctl/invctl/spec/internal/tree"
)

// Input says what to read.
type Input struct {
	// Paths are files, directories and "-" for Stdin. A directory gives its .yaml, .yml and .json files at any
	// depth, sorted, without hidden entries and VarFiles. A file that is named twice is read once.
	Paths     []string
	Stdin     io.Reader
	StdinName string // names Stdin in positions; "<stdin>" by default
	VarFiles  []string
	Vars      []string // name=value
	// Exclude has globs for files and folders to leave out of the directories. One matches the end of a path.
	Exclude []string
	// Templates, if not nil, has the text of every template by its path, and no template is read from its file.
	Templates map[string]string

	revised map[string][]byte     // what stands in place of some files
	spreads map[*Document]spreads // if set, it is filled in
}

// The limits on text, which are checked before it is parsed. docs/file-format.md states them.
const (
	maxInputBytes     = 64 << 20
	maxDocumentValues = 1_000_000
	maxInputValues    = 10_000_000
)

// reader reads files and cuts them into documents, within the limits.
type reader struct {
	*errorList
	seen                  map[string]bool
	varFiles              map[string]bool
	revised               map[string][]byte
	exclude               exclusions
	dirs                  map[string]string // by file, the directory that its relative paths start from
	bytes, values, chunks int
	blank                 []string // the files with no text
	inventoryUnknown      bool     // something that could not be read may have held the Inventory
}

func (r *reader) fail(path string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	r.noteFile(path)
	r.inventoryUnknown = true
	r.addf(Position{File: path}, "cannot be read: %v", err)
}

// documents reads the Paths.
func (r *reader) documents(in Input) []tree.Chunk {
	r.seen, r.varFiles = map[string]bool{}, map[string]bool{}
	for _, path := range in.VarFiles {
		r.varFiles[realPath(path)] = true
	}
	r.exclude = newExclusions(in.Exclude, r.errorList)
	defer r.exclude.warnOfUnused(r.errorList)
	var sources []tree.Chunk
	for _, path := range in.Paths {
		info, err := os.Stat(path)
		switch {
		case path == "-" && in.Stdin == nil:
			r.fail(path, errors.New("there is no standard input"))
		case path == "-":
			if r.firstVisit(path) {
				sources = append(sources, r.split(cmp.Or(in.StdinName, "<stdin>"), ".", in.Stdin)...)
			}
		case err != nil:
			r.fail(path, err)
		case info.IsDir():
			if !r.walk(path, &sources) {
				r.fail(path, errors.New("the directory has no .yaml, .yml or .json file to read"))
			}
		case r.firstVisit(realPath(path)):
			sources = append(sources, r.file(path)...)
		}
	}
	return sources
}

func (r *reader) firstVisit(identity string) bool {
	seen := r.seen[identity]
	r.seen[identity] = true
	return !seen
}

func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// walk reads a directory, following symbolic links, and reports whether there was anything in it to read.
func (r *reader) walk(dir string, sources *[]tree.Chunk) (found bool) {
	if !r.firstVisit(realPath(dir)) {
		return true
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		r.fail(dir, err)
		return true
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || r.exclude.match(path) {
			continue
		}
		info, err := os.Stat(path)
		switch {
		case err != nil:
			// A broken link may have led to documents, and what is not read would be pruned.
			r.fail(path, err)
			found = true
		case info.IsDir():
			found = r.walk(path, sources) || found
		case info.Mode().IsRegular() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			if identity := realPath(path); !r.varFiles[identity] && r.firstVisit(identity) {
				*sources = append(*sources, r.file(path)...)
			}
			found = true
		}
	}
	return found
}

func (r *reader) file(path string) []tree.Chunk {
	if data, ok := r.revised[path]; ok {
		return r.split(path, filepath.Dir(path), bytes.NewReader(data))
	}
	file, err := os.Open(path)
	if err != nil {
		r.fail(path, err)
		return nil
	}
	defer func() { _ = file.Close() }()
	return r.split(path, filepath.Dir(path), file)
}

func (r *reader) split(name, dir string, from io.Reader) []tree.Chunk {
	if r.stopped {
		return nil
	}
	r.noteFile(name)
	data, err := io.ReadAll(io.LimitReader(from, int64(maxInputBytes-r.bytes+1)))
	if r.bytes += len(data); r.bytes > maxInputBytes {
		line := 1 + bytes.Count(data[:len(data)-1], []byte("\n"))
		r.stop(Position{File: name, Line: line, Column: 1}, "the input is larger than the limit of %d MiB", maxInputBytes>>20)
		return nil
	}
	if err == nil {
		data, err = tree.Clean(data)
	}
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		r.fail(name, err)
		return nil
	}
	if len(bytes.TrimSpace(data)) == 0 {
		r.blank = append(r.blank, name)
	}
	r.dirs[name] = dir
	var sources []tree.Chunk
	for chunk := range tree.Split(name, data) {
		if !r.withinLimits(chunk) {
			return nil
		}
		sources = append(sources, chunk)
	}
	return sources
}

// withinLimits refuses a document that would take the parser too much time or memory. The parser cannot be
// stopped half-way, so this comes first.
func (r *reader) withinLimits(chunk tree.Chunk) bool {
	values := chunk.EstimateValues()
	r.values += values
	r.chunks++
	switch at := Position(chunk.Start); {
	case values > maxDocumentValues:
		r.stop(at, "this document has more than the limit of %d values; split it with ---", maxDocumentValues)
	case r.values > maxInputValues:
		r.stop(at, "the input has more than the limit of %d values", maxInputValues)
	case r.chunks > expand.MaxObjects+1: // one is the Inventory
		r.stop(at, "%v", expand.ErrTooMany)
	}
	return !r.stopped
}
