package xenorchestra

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/xenorchestra/internal/api"
	"github.com/invctl/invctl/spec"
)

const (
	permissionNone  = "none"
	permissionAdmin = "admin"
)

type user struct {
	source
	Email      string              `json:"email"`
	Permission string              `json:"permission"`
	Providers  map[string]struct{} `json:"authProviders"`
	// The server stores any preferences that it is sent, so they may have any shape.
	Preferences json.RawMessage `json:"preferences"`
}

// versionsPreference holds the version of a user's password.
const versionsPreference = "invctl"

// job is a scheduled call of a method. Backup jobs are listed apart, and do not need their user.
type job struct {
	source
	Name   string `json:"name"`
	UserID string `json:"userId"`
}

var userFields = fields{
	bind("email", spec.Field{Name: spec.NameField, Effect: renameUserEffect, Doc: "The name to sign in with, which Xen Orchestra calls email."}),
	bind("password", spec.Field{Name: "password", Type: spec.Password, Flags: spec.NeededToCreate | spec.CreateOnly | spec.Rotates | spec.Sensitive,
		Doc: "Its password. It cannot be read back, so it is written again only when you give it a new version."}),
	bind("permission", spec.Field{Name: "permission", Enum: []string{permissionNone, permissionAdmin}, Effect: permissionEffect,
		Doc:                                    "An admin may do everything; others only what ACLs and resource sets allow."}).
		orElse(permissionNone, permissionNone), // older values, such as read and write, grant nothing
	custom(spec.Field{Name: "groups", Type: spec.Links, To: []string{kindGroup}, Mirror: "users", Doc: "The groups that it is in."}),
	custom(spec.Field{Name: "providers", Type: spec.List, Of: spec.Text, Flags: spec.ReadOnly, Doc: "The directories that it signs in through, such as ldap."}),
	fact("signedIn", spec.Bool, "Whether invctl is signed in as this user."),
}

var userKind = kind{
	Kind: spec.Kind{
		Name: kindUser, Doc: "An account in Xen Orchestra.", Unique: true, Claims: nameInAnyCase("user"), KeepsVersions: true, Check: checkUser,
	},
	fields: userFields,
	api:    "user",
	list:   listUsers,
	create: func(ctx context.Context, c *conn, call backends.Call) (id string, err error) {
		err = c.api.Write(ctx, "user.create", userFields.params(call.Values), &id)
		return id, err
	},
	mark: func(ctx context.Context, c *conn, call backends.Call) error {
		return c.api.Write(ctx, "user.set", api.Params{"id": call.Live.ID, "preferences": api.Params{versionsPreference: call.Versions}}, nil)
	},
}

func checkUser(p spec.Proposal) (refusals []spec.FieldError) {
	if providers := p.Live.Texts("providers"); len(providers) > 0 && p.Changes("password") {
		refusals = append(refusals, spec.FieldError{Field: "password", Message: "the user comes from " + strings.Join(providers, " and ") + ": change the password there"})
	}
	return refusals
}

func renameUserEffect(edit spec.Edit) (spec.Effect, error) {
	if providers := edit.Live.Texts("providers"); len(providers) > 0 {
		return "", fmt.Errorf("the user comes from %s: rename it there", strings.Join(providers, " and "))
	}
	return spec.Live, nil
}

func permissionEffect(edit spec.Edit) (spec.Effect, error) {
	if edit.Live.Bool("signedIn") {
		return "", errors.New("invctl is signed in as this user, who cannot change its own permission: use another administrator")
	}
	return spec.Live, nil
}

func listUsers(v *view, ids []string) (objects []backends.Object) {
	for _, u := range selected(v.allUsers(), ids) {
		object := userFields.object(u.source)
		object.Versions = gjson.GetBytes(u.Preferences, versionsPreference).Str
		object.Values["providers"] = spec.ListOf(slices.Sorted(maps.Keys(u.Providers)))
		// Its permission and its groups are Xen Orchestra's own, so a document may state them. An export could not make it again.
		if len(u.Providers) > 0 {
			object.OnRequest = "from a directory"
		}
		if u.ID == v.conn.self.ID {
			object.Values["signedIn"] = true
			object.Undeletable = "invctl is signed in as this user; use another administrator"
		}
		if !v.noContents {
			object.Contents = v.jobsOf(u.ID)
		}
		objects = append(objects, object)
	}
	return objects
}

// jobsOf lists the jobs that run as a user, and would fail without it.
func (v *view) jobsOf(userID string) (refs []spec.Ref) {
	for _, j := range stored(v, &v.jobs, "job.getAll") {
		if j.UserID == userID {
			refs = append(refs, spec.Ref{Kind: "job", ID: j.ID, Name: cmp.Or(j.Name, j.ID)})
		}
	}
	return refs
}

func (v *view) allUsers() map[string]*user { return stored(v, &v.users, "user.getAll") }

func (v *view) user(id string) (spec.Ref, bool) {
	_, exists := v.allUsers()[id]
	return spec.Ref{Kind: kindUser, ID: id}, exists
}

// subject resolves the ID of a user or a group. The reads around a write list only the kind that had the ID before.
func (v *view) subject(id string) (spec.Ref, bool) {
	if v.noContents && wasListed[user](v.conn, "user.getAll", id) {
		return v.user(id)
	}
	if _, exists := v.allGroups()[id]; exists || v.noContents && wasListed[group](v.conn, "group.getAll", id) {
		return spec.Ref{Kind: kindGroup, ID: id}, exists
	}
	return v.user(id)
}
