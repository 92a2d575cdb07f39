package simulator

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

const (
	smallVM      = "CPU=1 MEMORY=64 "
	smallNetwork = "NAME=net VN_MAD=dummy BRIDGE=br0 AR=[TYPE=IP4,IP=192.0.2.10,SIZE=5] "
)

func TestOnlyReadsUseUpTheLag(t *testing.T) {
	server := start(t, Options{Lag: 2})
	for _, params := range [][]any{{smallNetwork, -1}, {"NAME=other VN_MAD=bridge", -1}, {"NAME=third VN_MAD=bridge", -1}} {
		if got, err := post(server, "one.vn.allocate", append([]any{Auth}, params...)...); err != nil || got[0] != true {
			t.Fatal(got, err)
		}
	}
	for _, state := range []string{"2", "2", "1"} {
		expect(t, server, "vn", 0, "/VNET/STATE", state)
	}
	if _, err := post(server, "one.vn.delete", Auth, 0); err != nil {
		t.Fatal(err)
	}
	expect(t, server, "vn", 0, "/VNET/STATE", "3")
	server.Settle()
	expect(t, server, "vn", 0, "message", "[one.vn.info] Error getting virtual network [0]")
}

func TestSchedulerWaitsForAFittingHost(t *testing.T) {
	server := start(t, Options{Scheduler: true, Monitor: true})
	must(t, server, "cluster.allocate", "c")
	must(t, server, "vn.allocate", smallNetwork, 100)
	must(t, server, "host.allocate", "elsewhere", "kvm", "kvm", -1)
	must(t, server, "host.allocate", "disabled", "kvm", "kvm", 100)
	must(t, server, "host.status", 1, 1)
	must(t, server, "cluster.adddatastore", 100, 0)
	must(t, server, "vm.allocate", smallVM+"NIC=[NETWORK=net]")
	must(t, server, "vm.allocate", smallVM, true)
	expect(t, server, "vm", 0, "/VM/STATE", "1")

	must(t, server, "host.status", 1, 0)
	expect(t, server, "vm", 0, "/VM/LCM_STATE", "3")
	expect(t, server, "vm", 0, "/VM/HISTORY_RECORDS/HISTORY/HID", "1")
	expect(t, server, "vm", 1, "/VM/STATE", "2")

	server.SetDriver(Failing)
	must(t, server, "vm.action", "release", 1)
	expect(t, server, "vm", 1, "/VM/HISTORY_RECORDS/HISTORY/HID", "0")
	expect(t, server, "vm", 1, "/VM/LCM_STATE", "36")
}

func code(_ any, err error) int {
	if f, failed := errors.AsType[*failure](err); failed {
		return f.code
	}
	return 0
}

func TestVersionDifferences(t *testing.T) {
	for _, old := range []bool{false, true} {
		t.Run(fmt.Sprint("6.10=", old), func(t *testing.T) {
			server := start(t, Options{Version610: old})
			check := func(what string, got, on7, on610 any) {
				if want := choose(old, on610, on7); got != want {
					t.Errorf("%s: got %v, want %v", what, got, want)
				}
			}
			check("version", must(t, server, "system.version"), "7.4.0", "6.10.5")
			check("refused cluster", code(server.Call("one.cluster.allocate", "default")), codeAllocate, codeInternal)
			check("space in a group", code(server.Call("one.group.allocate", "a b")), codeInternal, 0)
			must(t, server, "host.allocate", "h1", "dummy", "dummy", -1)
			check("delhost", must(t, server, "cluster.delhost", 100, 0), 100, 0)
			expect(t, server, "datastore", 0, "/DATASTORE/TM_MAD", choose(old, "ssh", "local"))
			expect(t, server, "datastore", 0, "/DATASTORE/TEMPLATE/DS_LIVE_MIGRATE", choose(old, "", "YES"))

			must(t, server, "template.allocate", `NAME=t K=" pad "`)
			expect(t, server, "template", 0, "/VMTEMPLATE/TEMPLATE/K", choose(old, " pad ", "pad"))

			must(t, server, "vn.allocate", smallNetwork, -1)
			must(t, server, "vn.allocate", "NAME=bad VN_MAD=bridge AR=[TYPE=IP4,SIZE=1] AR=[TYPE=ETHER,SIZE=3]", -1)
			expect(t, server, "vn", 1, "/VNET/AR_POOL/AR/SIZE", choose(old, "", "3"))
			expect(t, server, "vn", 0, "/VNET/AR_POOL/AR/NEXT_INDEX", choose(old, "", "0"))

			must(t, server, "vm.action", "terminate", must(t, server, "vm.allocate", smallVM+"NIC=[NETWORK=net]"))
			must(t, server, "vm.deploy", must(t, server, "vm.allocate", smallVM+"NIC=[NETWORK=net] DISK=[TYPE=fs,SIZE=1]"), 0)
			expect(t, server, "vm", 1, "/VM/TEMPLATE/NIC/IP", choose(old, "192.0.2.10", "192.0.2.11"))
			check("diskresize", must(t, server, "vm.diskresize", 1, 0, "2"), 1, 0)
			must(t, server, "vm.action", "poweroff", 1)
			check("resize on a full host", code(server.Call("one.vm.resize", 1, "CPU=2", false)), 0, codeAction)
		})
	}
}

var kinds = []string{"cluster", "host", "datastore", "vn", "secgroup", "template", "image", "vm", "user", "group", "vdc"}

func seed(t testing.TB, server *Server, kind string, count int) {
	t.Helper()
	if err := server.Seed(kind, count, func(i int) string { return fmt.Sprintf("SEEDED=%d", i) }); err != nil {
		t.Fatal(err)
	}
}

func listAll(t testing.TB, server *Server, kind string) string {
	t.Helper()
	return must(t, server, kind+choose(kind == "vm", "pool.infoextended", "pool.info"), -2, -1, -1, -1).(string)
}

func TestSeed(t *testing.T) {
	server := start(t, Options{})
	for _, kind := range kinds {
		seed(t, server, kind, 3)
		if got := strings.Count(listAll(t, server, kind), "<SEEDED>"); got != 3 {
			t.Errorf("%s: got %d seeded objects, want 3", kind, got)
		}
	}
	if calls := server.Calls(); len(calls) > 0 {
		t.Errorf("the tap saw %v", calls)
	}
}

func BenchmarkSeedAndList(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		for _, kind := range kinds {
			b.Run(fmt.Sprint(kind, "/", count), func(b *testing.B) {
				for b.Loop() {
					server := start(b, Options{Scheduler: true, Monitor: true})
					seed(b, server, kind, count)
					listAll(b, server, kind)
				}
			})
		}
	}
}
