package engine

import (
	"github.com/invctl/invctl/engine/internal/drift"
	"github.com/invctl/invctl/spec"
)

// mostRounds bounds Pull. A member that has moved takes three: out of its old group, into its new one, and a look that finds nothing.
const mostRounds = 6

// Pull amends a revision's files to say what the platform has, as far as that can be done in their text, and returns what cannot.
// The snapshot is what Session.Read took for those files. only narrows it from all documents.
func Pull(revision *spec.Revision, snapshot *Snapshot, only []Pattern) (refused []spec.Refusal) {
	for range mostRounds {
		amendments := drift.Find(revision.Files, snapshot.sites, drift.Options{Only: only})
		if refused = revision.Amend(amendments); len(refused) == len(amendments) {
			break
		}
	}
	return refused
}

// CheckPull refuses a pattern that names no document, by its key or by the ID of its object.
func CheckPull(files *spec.Files, snapshot *Snapshot, only []Pattern) error {
	return drift.CheckNamed(files, snapshot.sites, only)
}

// Gone returns the amendments that remove each document whose pinned object no longer exists.
func Gone(files *spec.Files, snapshot *Snapshot, only []Pattern) []spec.Amendment {
	return drift.Find(files, snapshot.sites, drift.Options{Only: only, Gone: true})
}
