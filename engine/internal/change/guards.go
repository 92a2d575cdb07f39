package change

import (
	"fmt"

	"github.com/invctl/invctl/engine/internal/bind"
	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/spec"
)

// objection is a guard's reason to keep an object. Its zero value has none.
type objection struct {
	severity severity
	field    string // of the document, for the message's position
	message  string
}

type severity int

const (
	silent severity = iota + 1 // it is none of ours, or is listed among the orphans
	warning
	refusal
)

// allows reports whether there is no objection, and otherwise says what it is.
func (ob objection) allows(o *bind.Object, report *diag.Report) bool {
	switch ob.severity {
	case warning:
		report.Warn(o, ob.field, "%s", ob.message)
	case refusal:
		report.Refuse(o, ob.field, "%s", ob.message)
	}
	return ob == objection{}
}

// pruneGuard judges an object that no document matches.
func pruneGuard(o *bind.Object) objection {
	switch {
	case o.Status != marker.Owned, o.OffLimits() != "", o.IsProtected(), o.Live.Builtin, o.Live.PrunedBy != "":
		return objection{severity: silent}
	case o.IsInterrupted():
		return objection{warning, "", "its create was interrupted, so it is not pruned. To remove it, run invctl delete " + o.Argument()}
	}
	return objection{}
}

// replaceGuard judges an object that --replace names.
func replaceGuard(o *bind.Object) objection {
	const since = "--replace is refused, since "
	switch {
	case o.OffLimits() != "":
		return objection{refusal, "", since + "the object " + o.OffLimits()}
	case o.OwnerInDoubt:
		return objection{refusal, "", since + "the object " + ownerDoubt(o)}
	case o.Kind.MarkerLimit == 0:
		return objection{refusal, "", since + "this kind has no room for a marker: " + deleteAndApply(o)}
	case o.Doc.ID != "":
		return objection{refusal, "metadata.id", since + "metadata.id pins this object: remove metadata.id first"}
	case o.Status == marker.Foreign:
		return objection{refusal, "", since + "the object belongs to inventory " + o.Marker.Inventory}
	case o.Status != marker.Owned || o.Live.Builtin:
		return objection{refusal, "", since + "the object is unowned: apply with --adopt first"}
	case o.IsProtected():
		return objection{refusal, "metadata.protect", since + "the object is protected: set metadata.protect to false first"}
	}
	return objection{}
}

// deleteAndApply is the way to replace an object that cannot be owned.
func deleteAndApply(o *bind.Object) string {
	return fmt.Sprintf("run invctl delete %s --unowned and apply again", o.Argument())
}

// deleteGuard judges an object that invctl delete takes.
func deleteGuard(o *bind.Object, unowned bool) objection {
	switch {
	case o.Live.Unreadable != "":
		return objection{refusal, "", "it is not deleted, since it " + o.OffLimits()}
	case o.OffLimits() != "":
		return objection{warning, "", "it " + o.OffLimits() + ", and is not deleted"}
	case o.OwnerInDoubt:
		return objection{warning, "", "it is not deleted, since it " + ownerDoubt(o)}
	case o.Live.Builtin:
		return objection{warning, "", "it is built in, and is never deleted"}
	case o.Status == marker.Foreign:
		return objection{warning, "", "it belongs to inventory " + o.Marker.Inventory + ", and is not deleted"}
	case o.Status != marker.Owned && !unowned:
		return objection{warning, "", "it is unowned, and is deleted only with --unowned"}
	case o.IsProtected():
		return objection{refusal, "metadata.protect", "it is protected. To delete it, first apply metadata.protect: false. To keep it, name the other objects as arguments"}
	}
	return objection{}
}

// isStrayChild reports whether a child is its parent's to remove: no document, marker of ours or other system has a say in it.
func isStrayChild(o *bind.Object) bool {
	return o.Doc == nil && o.Status != marker.Owned && !o.Live.Builtin && !o.Live.External && o.OffLimits() == ""
}

func ownerDoubt(o *bind.Object) string {
	return "carries this inventory's marker, but belongs to user " + o.Live.Owner + ". If that user has an inventory of the same name, rename yours. " +
		"If the object is yours to manage, list that user in the site's owners, or state owner: " + o.Live.Owner
}

// warnIfSuccessorIsUntried follows a --replace that was killed. What the old guest had, to ask of the new one, went with that run.
func warnIfSuccessorIsUntried(b *bind.Bindings, old *bind.Object, report *diag.Report) {
	if old.Kind.Guest == nil || old.Marker.Key != "retired-"+old.Ref.ID {
		return
	}
	for _, o := range b.Declared {
		if o.Kind == old.Kind && (o.IsNew() || o.IsInterrupted()) && o.Doc.WaitFor == (spec.WaitFor{}) {
			report.Warn(old, "", "it was being replaced, and is pruned whether or not the guest of %s comes up. Give the new VM a waitFor, or apply without --prune first", o)
			return
		}
	}
}
