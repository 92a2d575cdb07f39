package xenorchestra_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/invctl/invctl/backends/internal/sequence"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

// sequenceServer arranges and reads the simulator with none of the backend's code.
type sequenceServer struct{ *simulator.Server }

func startSequenceServer(dice sequence.Dice) sequence.Server {
	lag := time.Duration(dice.IntN(2)) * 3 * time.Millisecond
	server, err := simulator.Start(simulator.Timing{Cache: lag, Boot: lag, DriveRemoval: simulator.Manual})
	if err != nil {
		panic(err)
	}
	s := sequenceServer{server}
	s.must("user.create", simulator.Params{"email": "visitor", "password": "theirs"})
	s.must("group.create", simulator.Params{"name": "staff"})
	s.must("vm.create", simulator.Params{
		"template": s.Lab.Template, "name_label": "stranger", "bootAfterCreate": true, "VIFs": []any{simulator.Params{"network": s.Lab.Network}},
	})
	return s
}

func (s sequenceServer) must(method string, params simulator.Params) any {
	result, err := s.Call(method, params)
	if err != nil {
		panic(fmt.Errorf("%s: %w", method, err))
	}
	return result
}

func (s sequenceServer) Env() map[string]string {
	return map[string]string{"XOA_URL": s.URL, "XOA_TOKEN": s.Token, "PASSWORD": "canary-password"}
}

// Running counts a paused VM as stopped, since pausing needs the same consent.
func (s sequenceServer) Running() map[string][]string {
	vms := map[string][]string{}
	for _, vm := range s.Records("VM") {
		if vm["power_state"] != "Running" {
			continue
		}
		addresses := []string{}
		for _, id := range texts(vm["VIFs"]) {
			if vif := s.Record(id); vif != nil {
				addresses = append(addresses, textAt(vif, "MAC"))
			}
		}
		vms[textAt(vm, "id")] = addresses
	}
	return vms
}

// textAt returns the text at a dotted path of a record, or "".
func textAt(value any, path string) string {
	for key := range strings.SplitSeq(path, ".") {
		record, _ := value.(simulator.Record)
		if value = record[key]; value == nil {
			return ""
		}
	}
	return show(value)
}

func mebibytes(bytes any) string { return sequence.MiB(show(bytes.(float64) / (1 << 20))) }

// observation is the inventory as it is being read. A record refers to others by ID alone, so it knows their kinds.
type observation struct {
	sequenceServer
	records map[*sequence.Object]simulator.Record
	kinds   map[string]string
}

func (s sequenceServer) Objects() (objects []*sequence.Object) {
	s.FinishBoots()
	s.StartDrivers()
	seen := observation{s, map[*sequence.Object]simulator.Record{}, map[string]string{}}
	add := func(kind string, r simulator.Record) {
		o := sequence.NewObject(kind, textAt(r, "id"), cmp.Or(textAt(r, "name_label"), textAt(r, "name"), textAt(r, "email")))
		objects, seen.records[o], seen.kinds[o.ID] = append(objects, o), r, kind
	}
	for recordType, kind := range map[string]string{
		"pool": "Pool", "host": "Host", "SR": "StorageRepository", "VM-template": "Template", "network": "Network", "VM": "VirtualMachine",
	} {
		for _, r := range s.Records(recordType) {
			add(kind, r)
		}
	}
	for method, kind := range map[string]string{
		"user.getAll": "User", "group.getAll": "Group", "resourceSet.getAll": "ResourceSet", "acl.get": "ACL",
		"cloudConfig.getAll": "CloudConfig", "cloudConfig.getAllNetworkConfigs": "CloudConfig",
	} {
		for _, r := range s.must(method, nil).([]any) {
			if record := r.(simulator.Record); seen.kinds[textAt(record, "id")] == "" {
				add(kind, record)
			}
		}
	}
	for o, r := range seen.records {
		seen.describe(o, r)
	}
	// A disk that no VM has is a leak.
	for _, vdi := range s.Records("VDI") {
		if len(texts(vdi["$VBDs"])) == 0 {
			objects = append(objects, sequence.NewObject("StorageRepository", textAt(vdi, "id"), "loose disk "+textAt(vdi, "name_label")))
		}
	}
	return objects
}

func (s observation) ref(id string) string { return sequence.Ref(s.kinds[id], id) }

func (s observation) describe(o *sequence.Object, r simulator.Record) {
	set := func(fields map[string]string) {
		for field, path := range fields {
			if value := textAt(r, path); s.kinds[value] != "" {
				o.Set(field, s.ref(value))
			} else {
				o.Set(field, value)
			}
		}
	}
	set(map[string]string{"description": "name_description", "pool": "$pool"})
	var markers []string
	for _, field := range []string{"tags", "groups", "subjects", "objects"} {
		items, _ := r[field].([]any)
		for _, item := range texts(items) {
			switch {
			case strings.HasPrefix(item, "invctl:"):
				markers = append(markers, item)
			case field == "tags":
				o.Add(field, item)
			default:
				o.Add(field, s.ref(item))
			}
		}
	}
	if markers != nil { // a kill between the two calls of a mark leaves two, of which the shorter counts
		o.Marker = slices.MinFunc(markers, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	}
	switch o.Kind {
	case "Network":
		set(map[string]string{"mtu": "MTU"})
		for _, id := range texts(r["PIFs"]) {
			o.Set("interface", s.Record(id)["device"])
			o.Set("vlan", s.Record(id)["vlan"])
		}
	case "User":
		set(map[string]string{"permission": "permission"})
	case "ResourceSet":
		set(map[string]string{"shareByDefault": "shareByDefault", "limits.cpus": "limits.cpus.total", "limits.vms": "limits.vms.total"})
	case "CloudConfig":
		o.Set("template", r["template"])
		o.Set("type", cmp.Or(textAt(r, "type"), "user"))
	case "ACL":
		set(map[string]string{"subject": "subject", "object": "object", "action": "action"})
	case "VirtualMachine":
		set(map[string]string{
			"cpus": "CPUs.number", "maxCpus": "CPUs.max", "autoPowerOn": "auto_poweron", "affinityHost": "affinityHost",
			"resourceSet": "resourceSet", "template": "creation.template", "startDelay": "startDelay",
		})
		s.describeVM(o, r)
	}
}

func (s observation) describeVM(o *sequence.Object, vm simulator.Record) {
	o.Set("powerState", strings.ToLower(textAt(vm, "power_state")))
	o.Set("memory", mebibytes(vm["memory"].(simulator.Record)["dynamic"].([]any)[1]))
	o.Set("highAvailability", cmp.Or(textAt(vm, "high_availability"), "disabled"))
	o.Set("snapshots", len(texts(vm["snapshots"])))
	for operation := range vm["blockedOperations"].(simulator.Record) {
		o.Add("blockedOperations", operation)
	}
	for _, id := range texts(vm["VIFs"]) {
		vif := s.Record(id)
		at := "nics[" + textAt(vif, "device") + "]."
		o.Set(at+"network", s.ref(textAt(vif, "$network")))
		o.Set(at+"mac", vif["MAC"])
		o.Set(at+"unplugged", vm["power_state"] == "Running" && vif["attached"] != true)
	}
	for _, id := range texts(vm["$VBDs"]) {
		vbd := s.Record(id)
		vdi := s.Record(textAt(vbd, "VDI"))
		if vdi == nil || vdi["name_label"] == "XO CloudConfigDrive" {
			continue
		}
		at := "disks[" + textAt(vbd, "position") + "]."
		o.Set(at+"id", vdi["id"])
		o.Set(at+"name", vdi["name_label"])
		o.Set(at+"size", mebibytes(vdi["size"]))
		o.Set(at+"storage", s.ref(textAt(vdi, "$SR")))
		o.Set(at+"unplugged", vm["power_state"] == "Running" && vbd["attached"] != true)
	}
}

func (s sequenceServer) Meddle(dice sequence.Dice, o *sequence.Object) (what string, undo func()) {
	type (
		params = simulator.Params
		call   struct {
			method string
			params params
		}
	)
	tag := call{"tag.add", params{"tag": "meddled"}}
	power := call{"vm." + dice.Choose("stop|stop|pause|suspend"), params{}}
	if state := o.Get("powerState"); state != "running" {
		power.method = map[string]string{"halted": "vm.start", "paused": "vm.start", "suspended": "vm.resume"}[state]
	}
	calls := map[string][]call{
		"Network":     {tag, {"network.set", params{"name_description": "meddled"}}, {"network.set", params{"name_label": "meddled"}}},
		"User":        {{"user.set", params{"permission": "admin"}}},
		"ResourceSet": {{"resourceSet.addObject", params{"object": s.Lab.TrunkNetwork}}},
		"CloudConfig": {{"cloudConfig.update", params{"template": "meddled: true"}}},
		"VirtualMachine": {
			tag, power, power, power, {"vm.set", params{"name_description": "meddled", "startDelay": 5}}, {"vm.set", params{"name_label": "meddled"}},
			{"vm.set", params{"CPUs": 1}}, {"snapshot", params{}},
			{"vm.set", params{"blockedOperations": params{dice.Choose("destroy|clean_shutdown|start"): true}}},
			{"vm.createInterface", params{"vm": o.ID, "network": s.Lab.TrunkNetwork, "position": "5"}},
			{"disk.create", params{"vm": o.ID, "name": "meddled", "size": 1 << 24, "sr": s.Lab.SharedSR, "position": "7"}},
		},
	}[o.Kind]
	if len(calls) == 0 {
		return "", nil
	}
	chosen := calls[dice.IntN(len(calls))]
	if chosen.params["vm"] == nil {
		chosen.params["id"] = o.ID
	}
	if chosen.method == "snapshot" {
		s.Snapshot(o.ID)
	} else if _, err := s.Call(chosen.method, chosen.params); err != nil {
		return "", nil // the object's state does not allow it
	}
	blocked, _ := chosen.params["blockedOperations"].(params)
	for operation := range blocked {
		undo = func() { // the VM may have been deleted
			_, _ = s.Call("vm.set", params{"id": o.ID, "blockedOperations": params{operation: nil}})
		}
	}
	return fmt.Sprintf("%s %v on %s", chosen.method, chosen.params, o), undo
}
