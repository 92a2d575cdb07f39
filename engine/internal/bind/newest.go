package bind

import (
	"fmt"

	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/spec"
)

// resolveNewest returns the youngest live object whose name matches.
func (r *resolver) resolveNewest(field *spec.Field, glob string) (spec.Ref, error) {
	var newest []*Object
	latest := ""
	for _, o := range r.b.Existing {
		if o.Ref.Kind != field.To[0] || !plan.MatchGlob(glob, o.LiveName()) {
			continue
		}
		if time := o.Live.Values.Text(field.Newest); time > latest {
			newest, latest = []*Object{o}, time
		} else if time == latest && time != "" {
			newest = append(newest, o)
		}
	}
	if len(newest) == 0 {
		return spec.Ref{}, &notFoundError{func() string {
			return fmt.Sprintf("no usable %s has a name that matches %q, where * is any text", field.To[0], glob)
		}}
	}
	return r.theOne(newest, field.To, "newest:"+glob)
}
