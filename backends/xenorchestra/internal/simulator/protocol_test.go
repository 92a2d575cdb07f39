package simulator_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

func TestSignIn(t *testing.T) {
	f := start(t, simulator.Timing{})
	c := dial(t, f.Server)
	c.fails(2, "xo.getAllObjects", nil)
	equal(t, c.ok("system.getServerVersion", nil), "5.207.2")
	c.fails(3, "session.signIn", params{"token": "wrong"})
	c.fails(3, "session.signIn", nil)
	c.fails(3, "session.signIn", params{"email": simulator.AdminEmail, "password": "wrong"})
	password := params{"email": simulator.AdminEmail, "password": simulator.AdminPassword}
	equal(t, c.ok("session.signIn", password), params{
		"id": f.AdminID, "email": simulator.AdminEmail, "permission": "admin", "groups": list{}, "preferences": params{},
	})

	c.fails(-32000, "token.create", params{"expiresIn": "1 year"})
	c.fails(-32000, "token.create", params{"expiresIn": 1000})
	equal(t, dial(t, f.Server).id("session.signIn", params{"token": c.ok("token.create", params{"expiresIn": "2 days"})}), f.AdminID)
	c.ok("session.signOut", nil)
	c.fails(2, "user.getAll", nil)

	f.SetTiming(simulator.Timing{Lockout: simulator.Manual})
	c.fails(3, "session.signIn", with(password, params{"password": "wrong"}))
	c.fails(-32000, "session.signIn", password)
}

func TestExpiry(t *testing.T) {
	f := start(t, simulator.Timing{})
	equal(t, f.OpenSockets(), 1)
	f.ExpireSessions()
	f.loses("group.create", params{"name": "ops"})
	equal(t, f.OpenSockets(), 0)

	c := dial(t, f.Server)
	c.ok("session.signIn", params{"token": f.Token})
	equal(t, c.ok("group.getAll", nil), list{})
	f.ExpireTokens()
	c.loses("group.getAll", nil)

	c = dial(t, f.Server)
	c.fails(3, "session.signIn", params{"token": f.Token})
	_ = c.conn.CloseNow()
	eventually(t, func() bool { return f.OpenSockets() == 0 })
}

func TestBadEnvelopes(t *testing.T) {
	f := start(t, simulator.Timing{})
	for text, code := range map[string]int{
		`{`:                               -32700,
		`{"id":1,"method":"user.getAll"}`: -32600,
		`{"jsonrpc":"2.0","id":1,"method":"user.getAll","params":null}`: -32600,
		`{"jsonrpc":"2.0","id":1,"method":"vm.explode"}`:                -32601,
	} {
		if err := f.conn.Write(f.ctx, websocket.MessageText, []byte(text)); err != nil {
			t.Fatal(err)
		}
		if m, err := f.receive(); err != nil || m.Error == nil || m.Error.Code != code {
			t.Errorf("%s: got %+v, %v; want code %d", text, m, err, code)
		}
	}
}

func TestHandshake(t *testing.T) {
	f := start(t, simulator.Timing{})
	for _, c := range []struct {
		fault  tap.Fault
		status int
	}{
		{tap.Busy, http.StatusServiceUnavailable},
		{tap.Refuse, http.StatusForbidden},
	} {
		f.Intercept(func(tap.Call) tap.Fault { return c.fault })
		_, response, err := websocket.Dial(f.ctx, f.URL+"/api/", nil) //nolint:bodyclose // Dial closes it
		if err == nil || response == nil || response.StatusCode != c.status {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestParameters(t *testing.T) {
	f := start(t, simulator.Timing{})
	id := f.newVM(nil)
	before := f.Record(id)
	for _, bad := range []params{
		{"tags": list{"a"}}, {"name_label": ""}, {"name_label": nil}, {"CPUs": "2"}, {"CPUs": 1.5}, {"high_availability": "yes"},
		{"notes": strings.Repeat("x", 2049)}, {"notes": ""}, {"blockedOperations": params{"destroy": ""}},
		{"creation": params{"template": "x"}}, {"name_label?": 1},
	} {
		f.fails(10, "vm.set", with(bad, params{"id": id}))
	}
	equal(t, f.Record(id), before)
	f.fails(10, "vm.set", nil)
	f.fails(10, "network.create", params{"pool": f.Lab.ID, "name": "n", "mtu": 67})
	f.fails(10, "vm.create", f.vmParams(params{"VIFs": list{params{"network": f.Lab.Network, "device": "1"}}}))
	f.fails(10, "vm.create", f.vmParams(params{"VDIs": list{params{"SR": f.Lab.LocalSR, "size": gib}}}))
	f.fails(10, "vm.create", f.vmParams(params{"cloudConfig": ""}))
	f.fails(1, "vm.start", params{"id": f.Lab.Template})

	equal(t, f.ok("vm.set", params{"id": id, "name_description": "", "notes": nil, "future?": 1, "name_label?": "db"}), true)
	f.has(id, params{"name_label": "db"})
	equal(t, at(f.ok("system.getMethodsInfo", nil).(params)["vm.pause"], "params"), params{"id": params{"type": list{"string"}}})
}

func TestTapSeesCallsButNoSecrets(t *testing.T) {
	f := start(t, simulator.Timing{})
	id := f.newVM(params{"cloudConfig": "secret"})
	f.ok("vm.set", params{"id": id, "name_description": "secret", "auto_poweron": true})
	f.ok("user.set", params{"id": f.AdminID, "password": "secret"})
	f.ok("tag.add", params{"id": id, "tag": "prod"})
	f.ok("user.getAll", nil)
	if _, err := f.Call("vm.start", params{"id": id}); err != nil {
		t.Fatal(err)
	}
	equal(t, f.Calls(), []tap.Call{
		{Method: "vm.create", Detail: "web", Write: true},
		{Method: "vm.set", Target: id, Detail: "auto_poweron=true,name_description", Write: true},
		{Method: "user.set", Target: f.AdminID, Detail: "password", Write: true},
		{Method: "tag.add", Target: id, Detail: "prod", Write: true},
		{Method: "user.getAll"},
	})
}

func TestFaults(t *testing.T) {
	f := start(t, simulator.Timing{})
	inject := func(fault tap.Fault) { f.Intercept(func(tap.Call) tap.Fault { return fault }) }
	inject(tap.Refuse)
	f.failsInXAPI("INTERNAL_ERROR", "vm.create", f.vmParams(nil))
	inject(tap.Busy)
	f.failsInXAPI("TOO_BUSY", "vm.create", f.vmParams(nil))
	inject(tap.Ignore)
	f.gone(f.newVM(nil), f.id("resourceSet.create", params{"name": "dev"}))
	equal(t, f.ok("vm.delete", params{"id": f.Lab.Template}), true)
	equal(t, len(f.Records("VM")), 0)
	inject(tap.LoseReply)
	f.loses("vm.create", f.vmParams(nil))
	equal(t, len(f.Records("VM")), 1)
	equal(t, f.OpenSockets(), 0)
}

func TestRepliesOvertakeASlowCall(t *testing.T) {
	f := start(t, simulator.Timing{})
	release := make(chan struct{})
	f.Intercept(func(call tap.Call) tap.Fault {
		if call.Write {
			<-release
		}
		return tap.None
	})
	if err := f.send("group.create", params{"name": "slow"}); err != nil {
		t.Fatal(err)
	}
	equal(t, f.ok("group.getAll", nil), list{})
	close(release)
	if m, err := f.receive(); err != nil || m.ID != f.lastID-1 {
		t.Errorf("got %+v, %v; want the first call's reply", m, err)
	}
}

func TestNotifications(t *testing.T) {
	f := start(t, simulator.Timing{})
	stranger := dial(t, f.Server)
	id := f.id("network.create", params{"pool": f.Lab.ID, "name": "n"})
	equal(t, []any{f.pushed[0]["type"], at(f.pushed[0], "items."+id+".name_label")}, list{"enter", "n"})
	f.pushed = nil
	f.ok("network.delete", params{"id": id})
	equal(t, f.pushed, list{params{"type": "exit", "items": params{id: 0}}})
	stranger.ok("system.getServerVersion", nil)
	equal(t, len(stranger.pushed), 0)
}

func TestCacheLag(t *testing.T) {
	f := start(t, simulator.Timing{Cache: simulator.Manual})
	id := f.newVM(params{"cloudConfig": "#cloud-config"})
	drive := f.disks(id)["1"]
	equal(t, at(f.seen(id), "name_label"), "web")
	equal(t, f.seen(drive), nil)
	f.fails(1, "vdi.set", params{"id": drive, "name_label": "x"})

	f.ok("vm.set", params{"id": id, "name_label": "db"})
	f.ok("vm.set", params{"id": id, "name_label": "web"}) // skipped: the cache still says web
	equal(t, at(f.seen(id), "name_label"), "web")
	f.SyncCache()
	equal(t, at(f.seen(id), "name_label"), "db")

	f.ok("vm.delete", params{"id": id})
	f.failsInXAPI("HANDLE_INVALID", "vm.start", params{"id": id})
	f.SyncCache()
	f.fails(1, "vm.start", params{"id": id})
}

func TestTimersNeedNoTrigger(t *testing.T) {
	f := start(t, simulator.Timing{Cache: time.Millisecond, Boot: time.Millisecond, Drivers: time.Millisecond, DriveRemoval: time.Millisecond})
	id := f.newVM(params{"cloudConfig": "x", "bootAfterCreate": true, "destroyCloudConfigVdiAfterBoot": true})
	eventually(t, func() bool {
		machine := f.seen(id)
		return at(machine, "pvDriversDetected") == true && len(at(machine, "$VBDs").(list)) == 2
	})
}

func TestVanishedPool(t *testing.T) {
	f := start(t, simulator.Timing{})
	other := f.AddPool("prod")
	id, everything := f.newVM(nil), f.objects(params{})
	status := func() any {
		for _, server := range f.ok("server.getAll", nil).(list) {
			if at(server, "label") == "lab" {
				return list{at(server, "status"), at(server, "poolId")}
			}
		}
		return nil
	}
	for _, c := range []struct {
		vanish func(string)
		status list
	}{{f.HidePool, list{"connected", f.Lab.ID}}, {f.DisconnectPool, list{"disconnected", nil}}} {
		c.vanish(f.Lab.ID)
		equal(t, status(), c.status)
		equal(t, f.objects(params{}), f.objects(params{"$pool": other.ID}))
		f.fails(1, "vm.start", params{"id": id})
		f.ConnectPool(f.Lab.ID)
		equal(t, f.objects(params{}), everything)
		equal(t, status(), list{"connected", f.Lab.ID})
	}
}

func TestFilters(t *testing.T) {
	f := start(t, simulator.Timing{})
	id := f.newVM(params{"tags": list{"a", "b"}})
	f.Snapshot(id)
	for _, c := range []struct {
		filter any
		count  int
	}{
		{params{"type": "VM"}, 1},
		{params{"type": "VM", "tags": list{"b"}}, 1},
		{params{"tags": list{"a", "c"}}, 0},
		{params{"id": id, "CPUs": params{"max": 1}}, 1},
		{params{"id": id, "type": "VDI"}, 0},
		{params{"id": "nothing"}, 0},
		{"type:vm", 6}, // with the snapshot, two templates and two control domains
		{"type:/^(VM|pool|SR)$/", 4},
		{`type:|(host pool) !name_label:"lab-2"`, 2},
		{"Trunk", 1},
	} {
		if got := len(f.objects(c.filter)); got != c.count {
			t.Errorf("%v: got %d objects, want %d", c.filter, got, c.count)
		}
	}
	equal(t, len(f.ok("xo.getAllObjects", params{"limit": 3}).(params)), 3)
	for _, unparsed := range []string{"size:>1", "type:/(/", "(a", "a)"} {
		f.fails(-32000, "xo.getAllObjects", params{"filter": unparsed})
	}
}

func BenchmarkSeedAndRead(b *testing.B) {
	for b.Loop() {
		server, err := simulator.Start(simulator.Timing{})
		if err != nil {
			b.Fatal(err)
		}
		ids := server.SeedVMs(10_000)
		if found, err := server.Call("xo.getAllObjects", params{"filter": params{"id": ids[0]}}); err != nil || at(found, ids[0]) == nil {
			b.Fatal(found, err)
		}
		server.Close()
	}
}
