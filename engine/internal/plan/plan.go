// Package plan is the data that planning makes and execution follows.
package plan

import (
	"slices"

	"github.com/invctl/invctl/engine/internal/live"
	"github.com/invctl/invctl/spec"
)

// FormatVersion is the version of a plan's JSON.
const FormatVersion = 1

// Plan is the difference between the files and the live inventory. Its JSON holds no secret.
type Plan struct {
	FormatVersion int         `json:"formatVersion"`
	Inventory     string      `json:"inventory"`
	Sites         []Site      `json:"sites"`
	Warnings      []Warning   `json:"warnings"`
	Orphans       []Object    `json:"orphans"`    // owned, in no document, and not deleted by this plan
	Copies        []Object    `json:"copies"`     // carry the marker of one of this inventory's objects
	Operations    []Operation `json:"operations"` // in an order that is safe to run
	// Restarts counts the running VMs that go down for a restart or a replacement, of which MaxUnavailable are down at a time.
	Restarts       int `json:"restarts,omitempty"`
	MaxUnavailable int `json:"maxUnavailable,omitempty"`

	read []*live.Site
}

// SitesRead returns what a plan was made from, or nil if it was read from a file.
func SitesRead(p *Plan) []*live.Site { return p.read }

// SetSitesRead attaches that.
func SetSitesRead(p *Plan, sites []*live.Site) { p.read = sites }

// Site names an endpoint that was read.
type Site struct {
	Name       string `json:"name"`
	Backend    string `json:"backend"`
	Endpoint   string `json:"endpoint"`
	EndpointID string `json:"endpointId"`
}

// Warning is something to know that stops nothing.
type Warning struct {
	Site    string `json:"site"`
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Message string `json:"message"`
	Source  string `json:"source,omitempty"`
}

// Object is a live object that the plan reports and leaves alone.
type Object struct {
	Site      string `json:"site"`
	Kind      string `json:"kind"`
	Name      string `json:"name"` // the key in its marker
	LiveID    string `json:"liveId"`
	LiveName  string `json:"liveName,omitempty"`
	Protected bool   `json:"protected,omitempty"`
	Owner     string `json:"owner,omitempty"`    // the user who owns it, if that is not the caller
	PrunedBy  string `json:"prunedBy,omitempty"` // whose run would prune it, if this one's would not
}

// Action is what an operation does.
type Action string

// The actions.
const (
	Create  Action = "create"
	Update  Action = "update"
	Link    Action = "link"
	Unlink  Action = "unlink"
	Delete  Action = "delete"
	Adopt   Action = "adopt"
	Release Action = "release"
)

// Operation is one step. A link or unlink names the member, and has its Group.
type Operation struct {
	ID        int         `json:"id"` // its place in the plan, from 1
	Action    Action      `json:"action"`
	Site      string      `json:"site"`
	Kind      string      `json:"kind"`
	Name      string      `json:"name"` // the key or, where there is none, the live name
	LiveID    string      `json:"liveId,omitempty"`
	Group     *Group      `json:"group,omitempty"`
	Effect    spec.Effect `json:"effect"` // the worst of its changes
	Changes   []Change    `json:"changes"`
	DependsOn []int       `json:"dependsOn"`
	Reason    string      `json:"reason,omitempty"`
	Source    string      `json:"source,omitempty"`
	Unowned   bool        `json:"unowned,omitempty"`
	Owner     string      `json:"owner,omitempty"`   // the user who owns the object, if that is not the caller
	Losses    []string    `json:"losses,omitempty"`  // the disks and snapshots that a delete erases
	WaitFor   string      `json:"waitFor,omitempty"` // the document's waitFor, in words, if the operation ends with it

	work *Work
}

// Group is the other end of a link.
type Group struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	LiveID string `json:"liveId,omitempty"`
	// Role is the group's field that lists the member, such as admins. It is set only where the two can be linked in several ways.
	Role string `json:"role,omitempty"`
}

func (g *Group) String() string {
	if g.Role == "" {
		return g.Kind + "/" + g.Name
	}
	return g.Kind + "/" + g.Name + " as one of its " + g.Role
}

// Change is one difference in a field, a part or a map key. Before and After are plain JSON data.
type Change struct {
	Field  string      `json:"field"`
	Before any         `json:"before"`
	After  any         `json:"after"`
	Effect spec.Effect `json:"effect,omitempty"` // left out where it is live
	Reason string      `json:"reason,omitempty"` // why something is removed, or how values that read alike differ
}

// Subject returns the Kind/name that consents are matched against.
func (o *Operation) Subject() string { return o.Kind + "/" + o.Name }

func (o *Operation) String() string {
	switch o.Action {
	case Link:
		return "link " + o.Subject() + " to " + o.Group.String()
	case Unlink:
		return "unlink " + o.Subject() + " from " + o.Group.String()
	default:
		return string(o.Action) + " " + o.Subject()
	}
}

// Costs reports whether an operation or any of its changes has the effect.
func Costs(o *Operation, effect spec.Effect) bool {
	return o.Effect == effect || slices.ContainsFunc(o.Changes, func(c Change) bool { return c.Effect == effect })
}
