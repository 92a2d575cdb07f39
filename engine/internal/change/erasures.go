package change

import (
	"maps"

	"github.com/invctl/invctl/engine/internal/diag"
	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/spec"
)

// losesData reports whether a part, such as a disk, is erased when its object loses it or is deleted.
func losesData(kind *spec.Kind, field *spec.Field, part spec.Values) bool {
	if field.Effect == nil {
		return false
	}
	var idle spec.Values // so that the power state raises no objection of its own
	if kind.Guest != nil {
		idle = spec.Values{kind.Guest.Power: kind.Guest.Stopped}
	}
	effect, _ := field.Effect(spec.Edit{Before: part, Live: idle, Want: idle})
	return effect == spec.DataLoss
}

// refuseErasingWhatIsSpared stops the delete of an object whose document would save a part, if only it had been applied.
func refuseErasingWhatIsSpared(o *Object, name func(spec.Ref) string, report *diag.Report) {
	if o.Doc == nil {
		return
	}
	for i := range o.Kind.Fields {
		field := &o.Kind.Fields[i]
		if field.Type != spec.Parts || len(field.Key) == 0 {
			continue
		}
		live, stated := o.Live.Values.List(field.Name), o.Doc.Spec.List(field.Name)
		for j, match := range diff.MatchParts(field, live, stated) {
			if match < 0 {
				continue
			}
			part := live[match].(spec.Values)
			applied := maps.Clone(part)
			maps.Copy(applied, stated[j].(spec.Values))
			if losesData(o.Kind, field, part) && !losesData(o.Kind, field, applied) {
				report.Refuse(o, field.Name, "the document keeps %s, but that has not been applied, so the delete would erase it: apply the document first",
					diff.PartPath(field, part, name))
			}
		}
	}
}
