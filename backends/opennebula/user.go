package opennebula

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/spec"
)

const coreDriver = "core"

func user() *kind {
	k := &kind{
		Kind: spec.Kind{
			Name: "User", Doc: "An account. OpenNebula cannot rename one.", Unique: true, Terraform: terraform("user"),
			CheckCreate: checkNewUser, Check: checkUser,
			Fields: append([]spec.Field{
				{
					Name: "groups", Type: spec.Links, Flags: spec.AtCreate, To: []string{"Group"}, Mirror: "users", Includes: "group",
					Doc: "The groups that it is in. The primary group need not be listed.",
				},
				readOnly("groupDriver", spec.Text, "Its authentication driver, if that alone decides its groups."),
			}, quotaFields()...),
		},
		pool: userPool, federated: true, builtin: []string{"0", "1"}, bare: true, fixedName: true,
		properties: []property{
			{
				Field: spec.Field{Name: "authDriver", Default: coreDriver, Normalize: normalizeText, Doc: "What checks the password, such as core, ldap or x509."},
				read:  func(_ *conn, element *node) any { return element.get("AUTH_DRIVER") },
				set:   func(ctx context.Context, h handle, driver any) error { return h.do(ctx, "chauth", format(driver), "") },
			},
			{
				Field: spec.Field{
					Name: "password", Type: spec.Password, Flags: spec.Sensitive, Equal: hashOf,
					Doc: "Its password. With the core driver it is compared with the stored hash; with others it is written again only when you give it a new version. An ldap or saml user needs none.",
				},
				read: readPassword,
				set:  setPassword,
			},
			{
				Field: spec.Field{Name: "enabled", Type: spec.Bool, Doc: "Whether it can log in."},
				read:  elementIs("ENABLED", "1"),
				set:   sendAs("enable"),
			},
			{
				Field: spec.Field{
					Name: "group", Type: spec.Reference, To: []string{"Group"},
					Doc: "Its primary group, which gets what it creates. A new user without one takes the first of groups, or else group 1.",
				},
				read: func(_ *conn, element *node) any { return spec.Ref{Kind: "Group", ID: element.get("GID")} },
				set:  setPrimaryGroup,
			},
		},
		read: readUser, allocate: allocateUser, update: updateQuotas,
	}
	k.attributes.reserve("TOKEN_PASSWORD", "")
	return k
}

// checkNewAccount is not a rule of the field, since groups from before OpenNebula 7 may have a space in their name.
func checkNewAccount(want spec.Values) error {
	if name := want.Text(spec.NameField); strings.Contains(name, " ") {
		return fmt.Errorf("%q cannot name a user or group: OpenNebula allows no space", name)
	}
	return nil
}

// passwordDrivers are the stock drivers that check a user against what oned has stored.
var passwordDrivers = []string{coreDriver, "public", "ssh", "x509", "server_cipher", "server_x509"}

func checkNewUser(want spec.Values) error {
	if driver := want.Text("authDriver"); want["password"] == nil && slices.Contains(passwordDrivers, driver) {
		return &spec.FieldError{Field: "password", Message: "it is needed to create a user whose authDriver is " + driver}
	}
	return checkNewAccount(want)
}

// readUser never looks at LOGIN_TOKEN, which oned shows to administrators.
func readUser(c *conn, element *node, object *backends.Object) {
	readQuotas(element, object)
	if driver := element.get("AUTH_DRIVER"); slices.Contains(c.policy.groupDrivers, driver) {
		object.Values["groupDriver"] = driver
	}
	if object.ID == c.caller.id {
		object.Undeletable = "it is the user that invctl has logged in as: delete it as another"
		c.caller.describeOwnAccount(object)
	}
}

func readPassword(_ *conn, element *node) any {
	if hash := element.get("PASSWORD"); element.get("AUTH_DRIVER") == coreDriver && hash != "" {
		return hash
	}
	return spec.Unknown{}
}

// hashOf reports whether oned stores a password as that hash. Accounts from old releases still have SHA-1.
func hashOf(hash, password any) bool {
	text := []byte(format(password))
	current, old := sha256.Sum256(text), sha1.Sum(text)
	return hash == hex.EncodeToString(current[:]) || hash == hex.EncodeToString(old[:])
}

func checkUser(p spec.Proposal) []spec.FieldError {
	f := checkQuotas(p)
	if p.Live.Bool("superuser") && p.Changes("enabled") {
		f.add("enabled", "OpenNebula's own administrator cannot be disabled")
	}
	if p.Live.Bool("superuser") && p.Changes("group") {
		f.add("group", "OpenNebula's own administrator cannot leave its primary group")
	}
	// This comes before oned's check, whose message would give a character of the password away.
	if password := revealed(p.Want["password"]); p.Changes("password") && p.Want["password"] != nil {
		if stored, err := storable(password); err != nil || stored == "" || strings.ContainsAny(password, " \t\r\n") {
			f.add("password", "it is empty, or holds a space or another character that OpenNebula does not allow")
		}
	}
	return f
}

func setPassword(ctx context.Context, h handle, value any) error {
	password := format(value)
	if err := h.do(ctx, "passwd", password); err != nil {
		return err
	}
	if string(h.id) == h.caller.id {
		h.client.UsePassword(password)
	}
	return nil
}

func allocateUser(ctx context.Context, h handle, values spec.Values, _ *patch) (string, error) {
	password := values.Text("password")
	if values["password"] == nil {
		password = "-" // oned 6.10 wants one whatever the driver
	}
	groups := []int{} // the first is the primary
	for _, ref := range append([]spec.Ref{values.Ref("group")}, values.Refs("groups")...) {
		if id, err := strconv.Atoi(ref.ID); err == nil && !slices.Contains(groups, id) {
			groups = append(groups, id)
		}
	}
	return h.allocate(ctx, values.Text(spec.NameField), password, values.Text("authDriver"), groups)
}

// setPrimaryGroup joins the group first. By itself chgrp would drop the old primary group or keep it, by whether
// the user is in the new one. This way always keeps it, and leaves that membership to the plan.
func setPrimaryGroup(ctx context.Context, h handle, group any) error {
	id := format(group)
	if id == "" {
		return nil
	}
	account, err := h.info(ctx)
	if err == nil && !slices.Contains(account.texts("GROUPS/ID"), id) {
		err = h.do(ctx, "addgroup", objectID(id))
	}
	if err != nil {
		return err
	}
	return h.do(ctx, "chgrp", objectID(id))
}
