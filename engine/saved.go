package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

const savedVersion = 1

// SavedPlan is a plan with all that it was made from, so that it can be made again and compared.
type SavedPlan struct {
	Files   *spec.Files
	Options Options
	Consent Consent // what was allowed when it was saved
	Plan    *Plan   // as it was shown; only the result of Replan can be applied

	referents map[int][]string // by operation, for a plan that was read from a file
	guestData *guestDigests    // likewise
}

// savedFile is the format on disk. It has types of its own, so that renaming a Go field cannot change it.
type savedFile struct {
	Version   int               `json:"invctlSavedPlan"`
	Options   savedOptions      `json:"options"`
	Consent   savedConsent      `json:"consent"`
	Plan      *Plan             `json:"plan"`
	Referents map[int][]string  `json:"referents,omitempty"`
	GuestData *guestDigests     `json:"guestData,omitempty"`
	Documents string            `json:"documents"`
	Templates map[string]string `json:"templates,omitempty"` // their text as it was reviewed, by path
	Sources   []savedPosition   `json:"sources"`             // where each document was written, for messages
}

type savedOptions struct {
	Mode     Mode           `json:"mode,omitempty"`
	Prune    bool           `json:"prune,omitempty"`
	Adopt    bool           `json:"adopt,omitempty"`
	Replace  []savedPattern `json:"replace,omitempty"`
	Targets  []savedPattern `json:"targets,omitempty"`
	Selector string         `json:"selector,omitempty"`
	Only     []savedPattern `json:"only,omitempty"`
	Unowned  bool           `json:"unowned,omitempty"`

	KeepReplaced   bool `json:"keepReplaced,omitempty"`
	MaxUnavailable int  `json:"maxUnavailable,omitempty"`
}

type savedPattern struct {
	Backend string `json:"backend,omitempty"`
	Kind    string `json:"kind"`
	Name    string `json:"name,omitempty"`
	Site    string `json:"site,omitempty"`
}

type savedConsent struct {
	Restart   []string `json:"restart,omitempty"`
	DataLoss  []string `json:"dataLoss,omitempty"`
	MaxDelete int      `json:"maxDelete,omitempty"`
}

type savedPosition struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func convertPatterns[To, From Pattern | savedPattern](patterns []From) []To {
	var converted []To
	for _, pattern := range patterns {
		converted = append(converted, To(pattern))
	}
	return converted
}

// Write saves the plan as JSON that only its owner can read, in place of any file at the path.
// Secrets are written as their references.
func (s *SavedPlan) Write(path string) error {
	var documents strings.Builder
	if err := spec.Encode(&documents, s.Files); err != nil {
		return err
	}
	o := s.Options
	file := savedFile{Version: savedVersion, Consent: savedConsent(s.Consent), Plan: s.Plan, Referents: s.allReferents(), Documents: documents.String(),
		Templates: s.Files.Templates, GuestData: cmp.Or(s.guestData, digestGuestData(s.Plan, rand.Text())),
		Options: savedOptions{o.Mode, o.Prune, o.Adopt, convertPatterns[savedPattern](o.Replace), convertPatterns[savedPattern](o.Targets),
			o.Selector, convertPatterns[savedPattern](o.Only), o.Unowned, o.KeepReplaced, o.MaxUnavailable}}
	for _, doc := range s.Files.Documents {
		file.Sources = append(file.Sources, savedPosition(doc.Position))
	}
	data, err := json.MarshalIndent(file, "", "  ")
	if extension := filepath.Ext(path); err == nil && (extension == ".yaml" || extension == ".yml") { // most likely one of the plan's own inputs
		_, err = holdsFormat(path, "invctlSavedPlan", "a saved plan")
	}
	if err == nil {
		err = writePrivate(path, append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("cannot save the plan as %s: %w", path, err)
	}
	return nil
}

// holdsFormat reports whether a file has the key that marks one of our formats, and has an error if it holds anything else.
func holdsFormat(path, key, format string) (bool, error) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false, nil //nolint:nilerr // writePrivate says why a path cannot be used
	}
	data, err := os.ReadFile(path)
	if err == nil && !strings.Contains(string(data), `"`+key+`"`) {
		err = fmt.Errorf("%s exists, and is not %s: choose another name", path, format)
	}
	return err == nil, err
}

// writePrivate renames a new file into place, so that the mode of an old one does not matter, and nobody reads half of it.
func writePrivate(path string, data []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("something other than a plain file has that name")
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".invctl-plan-*")
	if err != nil {
		return errors.Unwrap(err) // without the temporary name
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// ReadSavedPlan reads what Write wrote. As after spec.Load, the secrets of its Files are still to be read.
func ReadSavedPlan(path string, schemas []*spec.Schema) (*SavedPlan, error) {
	file, err := readSavedFile(path)
	if err != nil {
		return nil, err
	}
	files, err := spec.Load(spec.Input{Paths: []string{"-"}, Stdin: strings.NewReader(file.Documents), StdinName: path + " (documents)",
		Templates: file.Templates}, schemas)
	if err != nil {
		return nil, err
	}
	for i, source := range file.Sources[:min(len(file.Sources), len(files.Documents))] {
		files.Documents[i].Position, files.Documents[i].Positions = spec.Position(source), nil
	}
	if file.GuestData == nil {
		file.GuestData = migrateGuestData(file.Plan, schemas)
	}
	o := file.Options
	return &SavedPlan{guestData: file.GuestData, Files: files, Consent: Consent(file.Consent), Plan: file.Plan, referents: file.Referents, Options: Options{
		Mode: o.Mode, Prune: o.Prune, Adopt: o.Adopt, Selector: o.Selector, Unowned: o.Unowned,
		KeepReplaced: o.KeepReplaced, MaxUnavailable: o.MaxUnavailable,
		Replace: convertPatterns[Pattern](o.Replace), Targets: convertPatterns[Pattern](o.Targets), Only: convertPatterns[Pattern](o.Only),
	}}, nil
}

func readSavedFile(path string) (*savedFile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the saved plan: %w; to apply YAML files, put -f before their path", err)
	}
	var file savedFile
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // large integers must compare exactly
	switch err := decoder.Decode(&file); {
	case file.Version == 0:
		return nil, fmt.Errorf("%s is not a whole saved plan, as invctl plan --out writes it; to apply YAML files, put -f before their path", path)
	case file.Version != savedVersion:
		return nil, fmt.Errorf("%s is a saved plan of version %d, and this invctl reads version %d: plan again", path, file.Version, savedVersion)
	case err != nil || !file.isSound():
		return nil, fmt.Errorf("the saved plan %s is damaged: plan again", path)
	}
	return &file, nil
}

func (f *savedFile) isSound() bool {
	return f.Plan != nil && slices.Contains([]Mode{ConvergeMode, DeleteMode, ReleaseMode}, f.Options.Mode) &&
		!slices.ContainsFunc(f.Plan.Operations, func(op Operation) bool { return op.Group == nil && (op.Action == Link || op.Action == Unlink) })
}

// Replan plans again, and returns the new plan only if it has the saved one's operations, on the same objects
// and endpoints. Otherwise its error lists what differs, one to a line.
func (s *SavedPlan) Replan(ctx context.Context, session *Session) (*Plan, error) {
	if err := stale(compareSites(s.Plan.Sites, session.Sites())); err != nil {
		return nil, err
	}
	snapshot, err := session.Read(ctx, s.Files, s.Options)
	if err != nil {
		return nil, err
	}
	fresh, err := NewPlan(s.Files, snapshot, s.Options)
	if err != nil {
		return nil, stale([]error{err})
	}
	plan.HideSecrets(s.Plan, s.Files.Documents) // the first release hid fewer
	digests := cmp.Or(s.guestData, digestGuestData(s.Plan, rand.Text()))
	withRoles := s.namesRoles()
	saved, now := s.steps(digests, withRoles), (&SavedPlan{Plan: fresh}).steps(digestGuestData(fresh, digests.Salt), withRoles)
	if err := stale(compareOperations(saved, now)); err != nil {
		return nil, err
	}
	return fresh, nil
}

func stale(differences []error) error {
	if len(differences) == 0 {
		return nil
	}
	return errors.Join(append([]error{errors.New("nothing was changed: the saved plan no longer holds, so plan again")}, differences...)...)
}

func compareSites(saved, now []Site) (differences []error) {
	for _, site := range now {
		switch i := slices.IndexFunc(saved, func(other Site) bool { return other.Name == site.Name }); {
		case i < 0:
			differences = append(differences, fmt.Errorf("site %s was not in the plan", site.Name))
		case saved[i].Endpoint != site.Endpoint:
			differences = append(differences, fmt.Errorf("site %s was %s, and is now %s", site.Name, saved[i].Endpoint, site.Endpoint))
		case saved[i] != site:
			differences = append(differences, fmt.Errorf("site %s: another server answers at %s. Its ID was %s, and is now %s", site.Name, site.Endpoint, saved[i].EndpointID, site.EndpointID))
		}
	}
	return differences
}

// allReferents returns, by operation, the IDs behind the names in its changes: a template that was
// swapped for another of the same name shows in no change.
func (s *SavedPlan) allReferents() map[int][]string {
	all := map[int][]string{}
	for i := range s.Plan.Operations {
		op := &s.Plan.Operations[i]
		if work := plan.WorkOf(op); work == nil {
			all[op.ID] = s.referents[op.ID]
		} else if found := referents(work); len(found) > 0 {
			all[op.ID] = found
		}
	}
	return all
}

func referents(work *plan.Work) []string {
	var found []string
	kind := work.Schema.Kind(work.Subject.Kind)
	var records []spec.Values
	switch task := work.Task.(type) {
	case *plan.CreateTask:
		records = []spec.Values{task.Values, task.Goal.Values}
	case *plan.UpdateTask:
		records = []spec.Values{task.Givers, task.Goal.Values}
	}
	for _, stated := range records {
		for i := range kind.Fields {
			values.EachRef(&kind.Fields[i], stated[kind.Fields[i].Name], func(_ *spec.Field, ref spec.Ref) {
				if ref.ID != "" {
					found = append(found, ref.Kind+" id:"+ref.ID)
				}
			})
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
