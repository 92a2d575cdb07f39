package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/engine/internal/planner"
	"github.com/invctl/invctl/engine/internal/undo"
	"github.com/invctl/invctl/spec"
)

// UndoLog is an undo file that a run is writing. It is whole JSON at every moment, so a run that is killed leaves one too.
type UndoLog struct {
	file   *os.File
	end    int64 // where the list of events ends
	events int
	err    error
}

const undoTail = "\n  ]\n}\n"

// RetireUndoLog renames an earlier run's undo file to PATH.old, so that it cannot be taken for that of a run which
// ends before it has its own. It refuses to replace a file of any other sort.
func RetireUndoLog(path string) error {
	exists, err := isUndoLog(path)
	if exists {
		if _, err = isUndoLog(path + ".old"); err == nil {
			err = os.Rename(path, path+".old")
		}
	}
	if err != nil {
		return fmt.Errorf("nothing was changed: cannot write the undo file %s: %w", path, err)
	}
	return nil
}

func isUndoLog(path string) (bool, error) { return holdsFormat(path, "invctlUndo", "an undo file") }

// NewUndoLog records what a plan that was just made from the files is about to change, in place of any file at the path.
// Only its owner can read the file, which holds no secret. Give each event of the run to Note, and then call Close.
func NewUndoLog(path string, files *spec.Files, p *Plan) (*UndoLog, error) {
	record := undo.NewRecord(files, p)
	var inventory strings.Builder
	err := spec.Encode(&inventory, &spec.Files{Inventory: files.Inventory, Lock: files.Lock, Sites: files.Sites})
	record.Inventory, record.Templates = inventory.String(), map[string]string{}
	for path, text := range files.Templates {
		if strings.Contains(record.Inventory, path) { // a site's password may come from one
			record.Templates[path] = text
		}
	}
	data, failure := json.MarshalIndent(record, "", "  ")
	head := strings.TrimSuffix(string(data), "]\n}")
	log := &UndoLog{end: int64(len(head))}
	if err = errors.Join(err, failure); err == nil {
		err = writePrivate(path, []byte(head+undoTail))
	}
	if err == nil {
		log.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	}
	if err != nil {
		return nil, fmt.Errorf("nothing was changed: cannot write the undo file %s: %w", path, err)
	}
	return log, nil
}

// Note appends an event, in one write. Its error says that the file no longer has all that the run does.
func (l *UndoLog) Note(event Event) error {
	if event.Status == Skipped || l.err != nil {
		return l.err
	}
	line, _ := json.Marshal(undo.Event{Operation: event.Operation.ID, Done: event.Status == Done, LiveID: event.LiveID})
	text := "\n    " + string(line)
	if l.events++; l.events > 1 {
		text = "," + text
	}
	if _, err := l.file.WriteAt([]byte(text+undoTail), l.end); err != nil {
		l.err = fmt.Errorf("the undo file is not complete: %w", err)
	}
	l.end += int64(len(text))
	return l.err
}

// Close ends the file, and returns the first error of all.
func (l *UndoLog) Close() error { return errors.Join(l.err, l.file.Sync(), l.file.Close()) }

// Undo is an undo file that has been read.
type Undo struct {
	// Files has the run's Inventory and sites, whose secrets are still to be read. Plan adds the documents that lead back.
	Files *spec.Files
	// Lost has, after Plan, those of the plan's warnings that say what will not be as it was.
	Lost   []Warning
	record undo.Record
}

// ReadUndo reads what an UndoLog wrote.
func ReadUndo(path string, schemas []*spec.Schema) (*Undo, error) {
	data, err := os.ReadFile(path)
	if retired, _ := isUndoLog(path + ".old"); retired && errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is nothing to undo in %s, since the last run stopped before it changed anything. %[1]s.old is the record of the run before that", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the undo file: %w", err)
	}
	u := &Undo{}
	switch err := json.Unmarshal(data, &u.record); {
	case u.record.Version == 0:
		return nil, fmt.Errorf("%s is not a whole undo file: invctl apply --undo-out writes one", path)
	case u.record.Version != undo.Version:
		return nil, fmt.Errorf("%s is an undo file of version %d, and this invctl reads version %d", path, u.record.Version, undo.Version)
	case err != nil:
		return nil, fmt.Errorf("the undo file %s is damaged: %w", path, err)
	}
	u.Files, err = spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(u.record.Inventory), StdinName: path, Templates: u.record.Templates}, schemas)
	if err != nil {
		return nil, err
	}
	for _, site := range u.record.Sites { // without an Inventory, each platform's variables apply
		if !slices.ContainsFunc(u.Files.Sites, func(declared spec.Site) bool { return declared.Name == site.Name }) {
			u.Files.Sites = append(u.Files.Sites, spec.Site{Name: site.Name, Backend: site.Backend})
		}
	}
	return u, nil
}

// Plan plans the way back. What cannot come back is among its warnings. Of the options, only MaxUnavailable counts.
func (u *Undo) Plan(ctx context.Context, session *Session, options Options) (*Plan, error) {
	if differences := compareSites(u.record.Sites, session.Sites()); len(differences) > 0 {
		return nil, errors.Join(append([]error{errors.New("nothing was changed: the run to be undone was made elsewhere")}, differences...)...)
	}
	now, err := session.snapshot(func(c *connection, site *live.Site) error { return c.read(ctx, site, u.record.Selections(site)) })
	if err != nil {
		return nil, err
	}
	for refusals := (undo.Refusals{}); ; {
		way, err := u.record.WayBack(u.Files.Inventory, now.sites, refusals)
		if err != nil {
			return nil, err
		}
		p, err := u.planWay(ctx, session, way, options)
		if err == nil && !refusals.AddTaken(way, p) || err != nil && !refusals.Add(way, err) {
			return p, err
		}
	}
}

func (u *Undo) planWay(ctx context.Context, session *Session, way *undo.Way, options Options) (*Plan, error) {
	u.Files.Documents, options = way.Documents, planner.Undoing(Options{MaxUnavailable: options.MaxUnavailable}, way.Delete)
	snapshot, err := session.Read(ctx, u.Files, options)
	if err != nil {
		return nil, err
	}
	p, err := NewPlan(u.Files, snapshot, options)
	if err != nil {
		return nil, err
	}
	// To these few documents, all else would be an orphan, and a likeness to one means nothing.
	p.Warnings = slices.DeleteFunc(p.Warnings, func(w Warning) bool {
		return slices.ContainsFunc(way.Documents, func(doc *spec.Document) bool { return doc.ID == "" && doc.Kind.Name == w.Kind && doc.Name == w.Name })
	})
	p.Warnings, p.Orphans, p.Copies = slices.Insert(p.Warnings, 0, way.Lost...), []Object{}, []Object{}
	u.Lost = way.Lost
	return p, nil
}
