// Package engine plans and applies documents against live platforms, none of which it knows by name.
//
// Open a Session, Read a Snapshot, make a Plan from it with NewPlan, and Apply that. NewPlan, Export and List are pure.
package engine

import (
	"github.com/invctl/invctl/engine/internal/executor"
	"github.com/invctl/invctl/engine/internal/exporter"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/planner"
	"github.com/invctl/invctl/spec"
)

// A plan and its parts.
type (
	Plan      = plan.Plan
	Operation = plan.Operation
	Action    = plan.Action
	Change    = plan.Change
	Group     = plan.Group
	Warning   = plan.Warning
	Object    = plan.Object
	Site      = plan.Site
	Consent   = plan.Consent
)

// The actions of operations.
const (
	Create  = plan.Create
	Update  = plan.Update
	Link    = plan.Link
	Unlink  = plan.Unlink
	Delete  = plan.Delete
	Adopt   = plan.Adopt
	Release = plan.Release
)

// What shapes a plan.
type (
	Options = planner.Options
	Mode    = planner.Mode
	Pattern = plan.Pattern
)

// The modes of planning.
const (
	ConvergeMode = planner.Converge
	DeleteMode   = planner.Delete
	ReleaseMode  = planner.Release
)

// What controls and describes a run of Apply.
type (
	ApplyOptions = executor.Options
	Event        = executor.Event
	Status       = executor.Status
	Report       = executor.Report
	Waiting      = executor.Waiting
	Probe        = executor.Probe
)

// The statuses of operations.
const (
	Started = executor.Started
	Done    = executor.Done
	Failed  = executor.Failed
	Skipped = executor.Skipped
)

// ErrInterrupted says that ApplyOptions.Stop ended a run early.
var ErrInterrupted = executor.ErrInterrupted

// What chooses and describes live objects.
type (
	Query         = exporter.Query
	ExportOptions = exporter.Options
	Item          = exporter.Item
	GuestStatus   = exporter.Status
	Omission      = exporter.Omission
)

// ParsePattern reads [BACKEND/]Kind[/glob] or [BACKEND/]Kind/id:VALUE. The kind may be in any case, in the plural or a short name.
func ParsePattern(text string, schemas []*spec.Schema) (Pattern, error) {
	return plan.ParsePattern(text, schemas)
}

// ParseSitePattern is ParsePattern that also takes SITE/Kind/name.
func ParseSitePattern(text string, schemas []*spec.Schema, sites []spec.Site) (Pattern, error) {
	return plan.ParseSitePattern(text, schemas, sites)
}

// Validate finds the faults in the files and options that need no connection, beyond those that spec.Load finds.
func Validate(files *spec.Files, schemas []*spec.Schema, options Options) error {
	if err := planner.CheckOptions(files, options); err != nil {
		return err
	}
	return planner.Validate(files, schemas)
}

// NewPlan computes the plan for a snapshot that Session.Read took for the same files and options.
// Its error lists every fault found, one per line.
func NewPlan(files *spec.Files, snapshot *Snapshot, options Options) (*Plan, error) {
	return planner.New(files, snapshot.sites, options)
}

// Export writes as documents what Session.Query read for the same query.
// The result's sites have no options: the caller knows where they came from.
func Export(snapshot *Snapshot, query Query, options ExportOptions) (*spec.Files, error) {
	files, _, err := ExportWithOmissions(snapshot, query, options)
	return files, err
}

// ExportWithOmissions is Export, and also says which objects and values it left out.
func ExportWithOmissions(snapshot *Snapshot, query Query, options ExportOptions) (*spec.Files, []Omission, error) {
	return exporter.Export(snapshot.sites, query, options)
}

// List describes what Session.Query read for the same query.
func List(snapshot *Snapshot, query Query) ([]Item, error) {
	return exporter.List(snapshot.sites, query)
}

// Missing returns the documents that have no object, among those that a query for declared objects asks about.
func Missing(snapshot *Snapshot, query Query) []*spec.Document {
	return exporter.Missing(snapshot.sites, query)
}
