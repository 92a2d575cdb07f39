package change

import (
	"maps"
	"slices"

	"github.com/invctl/invctl/engine/internal/diff"
	"github.com/invctl/invctl/engine/internal/marker"
	"github.com/invctl/invctl/engine/internal/plan"
	"github.com/invctl/invctl/engine/internal/values"
	"github.com/invctl/invctl/spec"
)

// A secret that the platform shows, even as a hash, is compared like any value. One that it hides is written again only
// when its document gives it another version, and the object remembers the last version that was written.

// versioned is a secret that has a version.
type versioned struct {
	top  *spec.Field
	key  string // within top; empty if the secret is the whole field
	path string // as in a plan
	spec.Secret
}

// versionedSecrets lists those of a document's fields, and of their keys.
func versionedSecrets(doc *spec.Document) (found []versioned) {
	for i := range doc.Kind.Fields {
		top := &doc.Kind.Fields[i]
		switch value := doc.Spec[top.Name].(type) {
		case spec.Secret:
			if value.Version != "" {
				found = append(found, versioned{top, "", top.Name, value})
			}
		case spec.Values:
			for key, inner := range value {
				if secret, _ := inner.(spec.Secret); secret.Version != "" && top.Type == spec.Map {
					found = append(found, versioned{top, key, top.Name + "[" + key + "]", secret})
				} else if secret.Version != "" {
					found = append(found, versioned{top, key, top.Name + "." + key, secret})
				}
			}
		}
	}
	return found
}

// isFixed reports whether the platform takes the secret only at creation.
func (v versioned) isFixed() bool { return v.top.Has(spec.CreateOnly) && !v.top.Has(spec.Rotates) }

// rotates reports whether only a new version has the secret written to an object that exists.
func (v versioned) rotates(o *Object) bool {
	switch {
	case o.Doc.Ownership[v.top.Name] == spec.Initial || v.isFixed():
		return false
	case v.key != "":
		return v.top.Type == spec.Map && values.IsUnknown(o.Live.Values.Record(v.top.Name)[v.key])
	}
	return v.top.Has(spec.Rotates) || values.IsUnknown(o.Live.Values[v.top.Name])
}

// versionsOf returns, by path, the versions of the document's secrets that pass a test.
func versionsOf(doc *spec.Document, keep func(versioned) bool) map[string]string {
	versions := map[string]string{}
	for _, v := range versionedSecrets(doc) {
		if keep(v) {
			versions[v.path] = v.Version
		}
	}
	return versions
}

// writtenVersions returns what an object remembers.
func (o *Object) writtenVersions() marker.Hashes {
	switch {
	case o.Kind.KeepsVersions:
		return marker.Hashes(o.Live.Versions)
	case o.Adopt != nil:
		return o.Adopt.marking().Marker.Hashes
	case o.Status == marker.Owned || o.Status == marker.Foreign:
		return o.Marker.Hashes
	}
	return ""
}

// addRotations puts the secrets that have a new version into a goal.
func (p *objectPlanner) addRotations(o *Object, goal *diff.Goal) {
	for _, v := range versionedSecrets(o.Doc) {
		if !v.rotates(o) || o.writtenVersions().HasVersion(v.path, v.Version) {
			continue
		}
		if goal.Rotated == nil {
			goal.Rotated = map[string]string{}
		}
		if goal.Rotated[v.path] = v.Version; !v.top.Has(spec.Rotates) {
			continue
		}
		stated := values.WithDefaults(o.Kind.Fields, o.Doc.Spec)
		for _, field := range o.Kind.Fields {
			if field.Name == v.top.Name || field.Type == spec.Text && field.Has(spec.CreateOnly) && stated.Has(field.Name) {
				goal.Values[field.Name] = stated[field.Name]
			}
		}
	}
}

// rememberVersions adds the versions that a step writes to what it leaves on its object.
func (p *objectPlanner) rememberVersions(o *Object, marking *plan.Marking, written func(versioned) bool) {
	switch versions := versionsOf(o.Doc, written); {
	case len(versions) == 0:
	case o.Kind.KeepsVersions:
		marking.Versions = marking.Versions.WithVersions(versions)
	case marking.Marker != nil:
		marking.Marker.Hashes = marking.Marker.Hashes.WithVersions(versions)
		checkRoom(o.Doc, *marking.Marker, p.report)
	}
}

// planRotations has an update remember the versions that it writes. With nowhere to keep them, every run would write again.
func (p *objectPlanner) planRotations(o *Object, task *plan.UpdateTask) {
	writes := func(v versioned) bool {
		return slices.ContainsFunc(o.Diff.Changes, func(c diff.Change) bool { return c.Path == v.path })
	}
	switch {
	case !slices.ContainsFunc(versionedSecrets(o.Doc), writes):
		return
	case o.Kind.KeepsVersions || task.Marker != nil:
	case o.Adopt != nil:
		task.Marker = new(o.Adopt.marking().Marker.WithID(o.Ref.ID))
	case o.Status == marker.Owned:
		task.Marker = new(o.Marker)
	case len(task.Goal.Rotated) > 0:
		first := slices.Min(slices.Collect(maps.Keys(task.Goal.Rotated)))
		p.report.Refuse(o, o.Diff.Changes[0].Top, "the version of %s is kept in the marker, and the object (id %s) is unowned: run with --adopt, or remove the version", first, o.Ref.ID)
	}
	p.rememberVersions(o, &task.Marking, func(v versioned) bool { return writes(v) || o.writtenVersions().HasVersion(v.path, v.Version) })
}

// planFirstVersions has a create remember the versions of all its secrets.
func (p *objectPlanner) planFirstVersions(o *Object, task *plan.CreateTask) {
	p.rememberVersions(o, &task.Marking, func(versioned) bool { return true })
	for _, v := range versionedSecrets(o.Doc) {
		if v.top.Has(spec.Rotates) && task.Marker == nil && !o.Kind.KeepsVersions && o.Doc.Ownership[v.top.Name] != spec.Initial {
			p.report.Refuse(o, v.top.Name, "the version of %s is kept in the marker: add an Inventory document, or remove the version", v.path)
		}
	}
}

// warnOfFixedVersions tells of a new version that the platform cannot take.
func (p *objectPlanner) warnOfFixedVersions(o *Object) {
	for _, v := range versionedSecrets(o.Doc) {
		if v.isFixed() && o.Doc.Ownership[v.top.Name] != spec.Initial && !o.writtenVersions().HasVersion(v.path, v.Version) {
			p.report.Warn(o, v.top.Name, "%s applies only at creation, so version %s is not written. --replace %s makes a new object, and ownership: {%s: initial} ends this warning",
				v.path, v.Version, o, v.top.Name)
		}
	}
}

// refuseMissingSecrets reports the secrets that were left unread until it was known that the plan writes them.
func (p *objectPlanner) refuseMissingSecrets(o *Object, written spec.Values) {
	for i := range o.Kind.Fields {
		if field := &o.Kind.Fields[i]; field.Has(spec.CreateOnly) || o.Doc.Ownership[field.Name] == spec.Initial {
			for _, secret := range missingSecrets(written[field.Name]) {
				p.report.Refuse(o, field.Name, "this plan writes spec.%s, and %v", field.Name, secret.Missing())
			}
		}
	}
}

func missingSecrets(value any) (missing []spec.Secret) {
	values.Transform(value, func(leaf any) any {
		if secret, _ := leaf.(spec.Secret); secret.Missing() != nil {
			missing = append(missing, secret)
		}
		return nil
	})
	return missing
}
