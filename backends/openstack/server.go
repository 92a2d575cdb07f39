package openstack

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/internal/kit"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

var servers = &resource{service: api.Nova, path: "servers", listPath: "servers/detail", one: "server", many: "servers", amend: amendServer}

var serverLife = &lifecycle{
	state:  "status",
	busy:   func(r record) bool { return r.text("status") == "BUILD" || r.text("OS-EXT-STS:task_state") != "" },
	failed: func(r record) bool { return r.text("status") == "ERROR" },
	reason: serverFault,
}

const (
	serverTagLimit = 60
	userDataLimit  = 65535 // after base64
)

var server = kind{
	Kind: spec.Kind{
		Name: "Server", ShortNames: []string{"vm", "instance"}, Doc: "A virtual machine.", MarkerLimit: markerLimit, HoldsData: true,
		Needs:    []spec.Need{{Via: "nics.network", Kind: "Subnet", Field: "network"}},
		Distinct: [][]string{{"bootVolume"}, {"nics.port"}, {"nics.network", "nics.address"}},
		Claims:   serverClaims,
		Implied:  impliedPower,
		Guest:    serverGuest,
		Expand: func(declared spec.Values) (spec.Values, error) {
			return declared, cmp.Or(atMostOne(declared, "image", "bootVolume"), atMostOne(declared, "bootVolume", "rootVolumeSize"))
		},
		CheckCreate: checkNewServer,
		Unexported:  unexportedOfServer,
		Check:       checkServer, Warn: reviewBy(warnOfLostFloatingIPs), WarnOfDelete: reviewBy(warnOfForcedDelete, warnOfStrandedFloatingIPs),
		Terraform: map[string]string{"openstack_compute_instance_v2": "id"},
	},
	fields: []field{
		trimmedNameField,
		bind("description", spec.Field{Name: "description", Normalize: kit.Text(shortText), Doc: descriptionField.Doc}),
		custom(imageField(spec.Immutable, "The image of its root disk, which goes with the server. A server is never rebuilt.")),
		custom(rootVolumeSizeField),
		custom(rootVolumeTypeField),
		custom(knowing(reference("bootVolume", "Volume", spec.Immutable, "In place of image: a volume to boot from, which outlives the server."), volumeFacts...)),
		custom(spec.Field{
			Name: "flavor", Type: spec.Reference, To: []string{"Flavor"}, Flags: spec.NeededToCreate | spec.Weak, Effect: resizeEffect,
			Facts: []string{"memory", "disk", "ephemeralDisk", "disabled"},
			Doc:   "Its size. A change resizes it, which restarts it.",
		}),
		custom(zoneField),
		custom(reference("serverGroup", "ServerGroup", spec.Immutable, "The group whose policy chooses its host. Nova lets only a new server join one.")),
		custom(nicsField),
		custom(securityGroupsField(spec.Field{SharedWith: "nics.port", Doc: "The groups that filter its traffic, on every NIC that has port security."})),
		custom(spec.Field{
			Name: "volumes", Type: spec.Links, To: []string{"Volume"}, Where: spec.Values{"multiattach": false},
			Flags: spec.Members | spec.AtCreate | spec.InOrder | spec.UnlinkFirst | spec.Dissolves, Facts: volumeFacts,
			Doc: "The volumes attached to it, other than the boot volume. They outlive it. A new server boots with them, in this order.",
		}),
		custom(reference("keyPair", "KeyPair", spec.CreateOnly|spec.Weak, "The SSH key that it is given.")),
		custom(spec.Field{Name: "userData", Flags: spec.CreateOnly | spec.MayBeSecret, Doc: "Text for cloud-init, of up to 48 KiB."}),
		custom(spec.Field{Name: "configDrive", Type: spec.Bool, Flags: spec.CreateOnly, Doc: "Whether it gets its metadata on a drive too."}),
		custom(spec.Field{Name: "powerState", Enum: []string{running, stopped}, Effect: powerEffect, Doc: "Whether it runs. Stopping it counts as a restart."}),
		serverMetadataField(),
		bind("tags", spec.Field{Name: "tags", Type: spec.Parts, Normalize: kit.Text(serverTag), Doc: "Plain tags, of up to 60 characters, with no comma or slash."}),
		custom(spec.Field{Name: "address", Flags: spec.ReadOnly, Doc: "The address of its first NIC, an IPv4 one if there is any."}),
		bind("status", spec.Field{Name: "status", Flags: spec.ReadOnly, Doc: "Its state in Nova."}),
		custom(fact("fault", spec.Text, "Why it is in the state ERROR.")),
		custom(fact("locked", spec.Bool, "Whether a lock keeps this user from changing it.")),
		custom(fact("rootDisk", spec.Size, "The size of its root disk, unless that is a volume.")),
		custom(reference("rootVolume", "Volume", spec.ReadOnly|spec.Weak, "The one of its volumes that it boots from, if it has an image too.")),
		custom(fact("rootVolumeIsPart", spec.Bool, "Whether its boot volume goes with it, and has no name or owner of its own.")),
		custom(fact("ephemeralDisk", spec.Size, "The size of its ephemeral disk.")),
	},
	collection: servers, markers: inMetadata{}, life: serverLife,
	undeclarable: []string{"OS-EXT-SRV-ATTR:user_data", "trusted_image_certificates"},
	read:         readServer,
	prepare:      prepareServer,
	created: func(w *writer) error {
		if err := w.regroupNewPorts(w.Values.Text(spec.NameField), w.Marker); err != nil || w.Values.Text("powerState") != stopped {
			return err
		}
		return w.setPower("os-stop", stopped)
	},
	unblock: unblockServer,
	update:  updateServer,
	remove:  deleteServer,
	links:   map[string]func(*writer, bool) error{"securityGroups": linkServerGroup, "volumes": linkVolume},
}

func unexportedOfServer(live spec.Values) []string {
	isPart := live.Bool("rootVolumeIsPart")
	return omitWhere(map[string]bool{
		"bootVolume": isPart, "image": !isPart && live.Has("bootVolume"), "rootVolumeSize": !isPart,
		"rootVolumeType": !isPart || live.Text("rootVolumeType") == stockVolumeType,
	})
}

func checkNewServer(want spec.Values) error {
	if !want.Has("nics") {
		return errors.New("creating it needs nics: write `nics: []` for a server that has none")
	}
	if slices.ContainsFunc(want.Records("nics"), func(nic spec.Values) bool { return len(stated(nic, "network", "port")) == 0 }) {
		return errNICNeedsNetwork
	}
	return needsOneOf("image", "bootVolume")(want)
}

func serverTag(text string) (string, error) {
	if utf8.RuneCountInString(text) > serverTagLimit || strings.ContainsAny(text, ",/") {
		return "", fmt.Errorf("a server's tag has at most %d characters, and no comma or slash", serverTagLimit)
	}
	return text, nil
}

func amendServer(r record, raw []byte) error {
	if _, whole := r["metadata"]; r.text("status") == "UNKNOWN" && !whole {
		return fmt.Errorf("the server %s is in a cell that Nova cannot reach, so it cannot be read", r.id())
	}
	if flavor := r.record("flavor"); flavor.has("id") && !flavor.has("original_name") {
		return fmt.Errorf("this Nova ignores microversions, and invctl needs %s: set compute_endpoint_override to its /v2.1 address", api.Nova.Microversion)
	}
	r[macOrder] = spec.ListOf(macsInOrder(raw))
	return nil
}

func readServer(r *reader, found record, object *backends.Object) error {
	values := object.Values
	values["powerState"] = powerState(found)
	setRef(values, "image", "Image", found.record("image").id())
	// A server that is on no host, because it is shelved or was never placed, may be in no zone.
	if values["availabilityZone"] = found["OS-EXT-AZ:availability_zone"]; !found.has("OS-EXT-AZ:availability_zone") {
		values["availabilityZone"] = spec.Unknown{}
	}
	if strings.EqualFold(found.text("config_drive"), "true") {
		values["configDrive"] = true
	}
	if found.flag("locked") { // Nova itself would let an administrator pass
		object.Undeletable, object.NoRights = "it is locked: run `openstack server unlock` first", object.Marker == ""
		_, isAdministrator := found["OS-EXT-SRV-ATTR:host"]
		values["locked"] = !isAdministrator
	}
	if serverLife.failed(found) {
		values["fault"] = serverFault(r, found)
	}
	flavorID, err := flavorOf(r, found)
	if !awaitsConfirmation(found.text("status")) { // until then it has no flavor, so that the next apply finishes the resize
		setRef(values, "flavor", "Flavor", flavorID)
	}
	if err := cmp.Or(err, readKeyPair(r, found, object), readServerGroup(r, found, object), readDisks(r, found, object), readNICs(r, found, object)); err != nil {
		return err
	}
	if isUnbuilt(found) && !values.Has("image") {
		markRootUnknown(values) // it may never have got its volume
	}
	return nil
}

// isUnbuilt tells a server that is being made, or whose making may have failed.
func isUnbuilt(server record) bool {
	return server.text("status") == "BUILD" || server.text("status") == "ERROR"
}

// readKeyPair reports a key pair only if the caller has it. Names are per user, and another's would be another key.
func readKeyPair(r *reader, server record, object *backends.Object) error {
	name := server.text("key_name")
	if name == "" {
		return nil
	}
	pair, err := r.one(keyPairs, name)
	if pair != nil && server.text("user_id") == r.User {
		setRef(object.Values, "keyPair", "KeyPair", name)
	} else {
		object.Undeclarable = append(object.Undeclarable, "the key pair "+name+", which is gone or another user's")
	}
	if api.IsRefusal(err) {
		return nil
	}
	return err
}

// harmlessMetadata are the keys that only describe a server. Its guest can read them all, so any other may hold a secret.
var harmlessMetadata = []string{
	"app", "application", "component", "cost_center", "env", "environment", "group", "groups", "hostname", "os_type", "owner", "project",
	"role", "service", "team", "tier",
}

func serverMetadataField() field {
	metadata := metadataField(nil)
	metadata.GuestKey = func(key string) bool { return !slices.Contains(harmlessMetadata, strings.ToLower(key)) }
	metadata.Doc += " The guest can read them, so most live values are private."
	return metadata
}

func prepareServer(w *writer, body record) error {
	if w.Action == backends.Update {
		delete(body, "tags")
		return nil
	}
	body["flavorRef"] = w.ref("flavor")
	for attr, value := range map[string]string{
		"key_name": w.ref("keyPair"), "availability_zone": w.Values.Text("availabilityZone"),
		"user_data": base64.StdEncoding.EncodeToString([]byte(w.Values.Text("userData"))),
	} {
		if value != "" {
			body[attr] = value
		}
	}
	if err := checkUserData(w.Values.Text("userData")); err != nil {
		return err
	}
	if w.Values.Bool("configDrive") {
		body["config_drive"] = true
	}
	if err := prepareDisks(w, body); err != nil {
		return err
	}
	return prepareNICs(w, body)
}

// checkUserData is there since Nova's own refusal would quote the text.
func checkUserData(text string) error {
	if base64.StdEncoding.EncodedLen(len(text)) > userDataLimit {
		return fmt.Errorf("userData has %d bytes, and Nova takes %d", len(text), userDataLimit/4*3)
	}
	return nil
}

// unblockServer confirms a resize that waits, and wakes a dormant server that is to run. Nova takes few changes before that.
func unblockServer(w *writer) error {
	switch {
	case w.changes("flavor") && awaitsConfirmation(w.native.text("status")):
		return resize(w)
	case w.Values.Text("powerState") == running && isDormant(powerState(w.native)):
		return w.setPower(wakingActions[powerState(w.native)], running)
	}
	return nil
}

// updateServer stops a server before it resizes it, and starts it after, so that it never boots twice.
func updateServer(w *writer) error {
	steps := []struct {
		due bool
		run func(*writer) error
	}{
		{w.changes("tags"), func(w *writer) error {
			return w.call(http.MethodPut, "/tags", record{"tags": w.Want.Texts("tags")})
		}},
		{w.Values.Text("powerState") == stopped, stop},
		{w.changes("nics"), updateNICs},
		{w.changes("rootVolumeSize"), func(w *writer) error { return w.extend(w.ref("bootVolume"), w.Values.Size("rootVolumeSize")) }},
		{w.changes("flavor") && !awaitsConfirmation(w.native.text("status")), resize},
		{w.Values.Text("powerState") == running && !isDormant(powerState(w.native)), start},
	}
	for _, step := range steps {
		if step.due {
			if err := step.run(w); err != nil {
				return err
			}
		}
	}
	return nil
}
