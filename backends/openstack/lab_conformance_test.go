//go:build openstacklab

package openstack

import (
	"net/http"
	"slices"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g test"

// from and facts write a case's facts as a table. See project.look for their paths.
var (
	from  = conformance.From
	facts = slices.Concat[[]conformance.Fact]
)

func given(lines ...string) string {
	return documents(append([]string{"Network/app", appSubnet}, lines...)...)
}

func TestConformance(t *testing.T) {
	t.Parallel()
	var platforms []conformance.Platform
	for _, cases := range []func(*project) []conformance.Case{networkCases, portCases, floatingIPCases, novaCases, listenerCases, poolCases, monitorCases} {
		// An administrator, for the fields that only one may set. Every other test runs as an ordinary member.
		p := newProject(t, "admin")
		// The suite connects hundreds of times. With one token, the services need not ask Keystone about each.
		env := map[string]string{"OS_AUTH_URL": p.env["OS_AUTH_URL"], "OS_TOKEN": p.Token()}
		platforms = append(platforms, conformance.Platform{
			Backend: New(), Env: env, Writes: func() int { return len(p.Writes()) }, Look: p.look(), Cases: cases(p),
		})
	}
	conformance.RunSideBySide(t, map[string]string{
		"Pool.algorithm=source_ip_port":          "the lab's only provider, amphora, refuses it",
		"Listener.l7Policies.enabled=true":       "a default is normalised to nothing",
		"Listener.l7Policies.rules.invert=false": "a default is normalised to nothing",
		"PoolMember.server changes":              "another server has another address, which is immutable",
	}, platforms...)
}

// renamed are the facts of a case whose second step renames its object, and replaces its tag a with b or adds b.
func renamed(tags string) []conformance.Fact {
	return facts(from(1, "name", "name", "renamed"), from(0, "tags", "tags", "a", tags))
}

// disk is the path to the volume that a server has as that device.
func disk(letter string) string {
	return "os-extended-volumes:volumes_attached.id>Volume[attachments.device=/dev/sd" + letter + "]"
}

func groupCase(policy string) conformance.Case {
	return conformance.Case{Name: "ServerGroup with " + policy, Kind: "ServerGroup", Steps: []string{"spec: {policy: " + policy + "}"}, Facts: from(0, "policy", "policy", policy)}
}

func novaCases(p *project) []conformance.Case {
	// Not the default type, and only this project's.
	typeID := p.do(api.Cinder, http.MethodPost, volumeTypes.path,
		`{"volume_type": {"name": %q, "os-volume-type-access:is_public": false}}`, p.Project).record(volumeTypes.one).id()
	p.do(api.Cinder, http.MethodPost, volumeTypes.itemPath(typeID)+"/action", `{"addProjectAccess": {"project": %q}}`, p.Project)
	p.add(snapshots, `"name": "nightly", "volume_id": %q`, p.add(volumes, `"name": "source", "size": 1`))
	const attached = "os-extended-volumes:volumes_attached.id>Volume.name"
	return []conformance.Case{
		{Kind: "KeyPair", Steps: []string{`spec: {name: laptop, publicKey: "` + publicKey + `\n"}`}, Facts: facts(
			from(0, "name", "name", "laptop"),
			from(0, "publicKey", "public_key", publicKey),
		)},
		{Kind: "ServerGroup", Steps: []string{`spec: {name: apart, policy: anti-affinity, maxPerHost: 2}`}, Facts: facts(
			from(0, "name", "name", "apart"),
			from(0, "policy", "policy", "anti-affinity"),
			from(0, "maxPerHost", "rules.max_server_per_host", "2"),
		)},
		groupCase("affinity"), groupCase("soft-affinity"), groupCase("soft-anti-affinity"),
		{Kind: "Volume", Given: documents("Server/one spec: {image: blank, flavor: m1.tiny, nics: []}", "Server/two spec: {image: blank, flavor: m1.tiny, nics: []}"), Steps: []string{
			`spec: {size: 1GiB, description: " first ", type: __DEFAULT__, availabilityZone: nova, image: blank, metadata: {a: "1", "b c": "2"}, server: one}`,
			`{spec: {name: renamed, size: 2GiB, description: null, metadata: {a: "3"}}, ownership: {metadata: exclusive}}`,
			`spec: {server: two}`,
			`spec: {server: null}`,
		}, Facts: facts(
			from(1, "name", "name", "renamed"),
			from(0, "description", "description", "first", ""),
			from(0, "size", "size", "1", "2"),
			from(0, "type", "volume_type", "__DEFAULT__"),
			from(0, "availabilityZone", "availability_zone", "nova"),
			from(0, "image", "volume_image_metadata.image_name", "blank"),
			from(0, "metadata", "metadata.a", "1", "3"),
			from(0, "metadata", "metadata.b c", "2", ""),
			from(1, "server", "attachments.server_id>Server.name", "one", "two", ""),
		)},
		{Name: "volume of a type", Kind: "Volume", Steps: []string{`spec: {size: 1GiB, typeId: ` + typeID + `}`}, Facts: from(0, "typeId", "volume_type", p.Project)},
		{Name: "volume from a snapshot", Kind: "Volume", Steps: []string{`spec: {size: 2GiB, snapshot: "newest:night*"}`},
			Facts: from(0, "snapshot", "snapshot_id>Snapshot.name", "nightly")},
		{Name: "server with a root volume", Kind: "Server", Given: documents(`Volume/"${each}" forEach: [a, b, c], spec: {size: 1GiB}`), Steps: []string{
			`spec: {image: "newest:bla*", rootVolumeSize: 1GiB, rootVolumeType: ` + p.Project + `, flavor: m1.tiny, nics: [], volumes: [b, c, a]}`,
			`spec: {rootVolumeSize: 2GiB}`,
		}, Facts: facts(
			from(0, "image", disk("a")+".volume_image_metadata.image_name", "blank"),
			from(0, "rootVolumeSize", disk("a")+".size", "1", "2"),
			from(0, "rootVolumeSize", "os-extended-volumes:volumes_attached[delete_on_termination=true].id>Volume.bootable", "true"),
			from(0, "rootVolumeType", disk("a")+".volume_type", p.Project),
			from(0, "volumes", disk("b")+".name", "b"), from(0, "volumes", disk("c")+".name", "c"), from(0, "volumes", disk("d")+".name", "a"),
		)},
		{Kind: "Server", Given: given("Network/back", "Subnet/back spec: {network: back, cidr: 10.7.0.0/24}", "Port/p spec: {network: back}",
			"SecurityGroup/a", "SecurityGroup/b", "Volume/v spec: {size: 1GiB}", "ServerGroup/g spec: {policy: soft-affinity}", `KeyPair/k spec: {publicKey: "`+publicKey+`"}`), Steps: []string{
			`spec: {image: blank, flavor: m1.tiny, description: first, availabilityZone: nova, serverGroup: g, keyPair: k, userData: "#cloud-config\n", configDrive: true,
				nics: [{network: app, address: 10.0.0.9}], securityGroups: [a], volumes: [v], metadata: {a: "1", b: "2"}, tags: [a], powerState: running}`,
			`{spec: {name: renamed, description: null, metadata: {a: "3", b: null}, tags: [b], securityGroups: [b], volumes: [],
				nics: [{network: app, address: 10.0.0.8}, {port: p}]}, ownership: {tags: exclusive, nics: exclusive, securityGroups: exclusive}}`,
			`spec: {flavor: m1.small}`,
			`spec: {powerState: stopped}`,
			`spec: {powerState: running}`,
		}, Facts: facts(renamed("b"),
			from(0, "description", "description", "first", ""),
			from(0, "image", "image.id>Image.name", "blank"),
			from(1, "flavor", "flavor.original_name", "m1.tiny", "m1.small"),
			from(0, "availabilityZone", "OS-EXT-AZ:availability_zone", "nova"),
			from(0, "serverGroup", "server_groups>ServerGroup.name", "g"),
			from(0, "keyPair", "key_name", "k"),
			from(0, "userData", "OS-EXT-SRV-ATTR:user_data|base64", "#cloud-config\n"),
			from(0, "configDrive", "config_drive", "True"),
			from(0, "nics.network", "Port<device_id.network_id>Network.name", "app", "app back"),
			from(0, "nics.address", "addresses.app.addr", "10.0.0.9", "10.0.0.8"),
			from(1, "nics.port", "Port<device_id[name=p].network_id>Network.name", "back"),
			from(0, "securityGroups", "Port<device_id.security_groups>SecurityGroup.name", "a", "b b", "b b", "b b", "b b"),
			from(0, "volumes", attached, "v", ""),
			from(0, "metadata", "metadata.a", "1", "3"),
			from(0, "metadata", "metadata.b", "2", ""),
			from(2, "powerState", "status", "ACTIVE", "SHUTOFF", "ACTIVE"),
		)},
		{Name: "server on a volume", Kind: "Server", Given: documents("Volume/root spec: {size: 1GiB, image: blank}", "Volume/v spec: {size: 1GiB}"), Steps: []string{
			`spec: {bootVolume: root, flavor: m1.tiny, nics: [], volumes: [v], configDrive: false, powerState: stopped}`,
			`spec: {flavor: m1.small}`,
		}, Facts: facts(
			from(0, "bootVolume", disk("a")+".name", "root"),
			from(0, "volumes", attached, "root v"),
			from(0, "configDrive", "config_drive", ""),
			from(0, "powerState", "status", "SHUTOFF", "SHUTOFF"),
		)},
	}
}
