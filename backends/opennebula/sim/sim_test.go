package sim_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/kolo/xmlrpc"

	"github.com/invctl/invctl/backends/opennebula/sim"
)

func TestTheEnvironmentOpensAServerUntilStop(t *testing.T) {
	env, stop, err := sim.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	info, err := os.Stat(env["ONE_AUTH"])
	if err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Fatalf("credentials file: %v %v", info, err)
	}
	auth, err := os.ReadFile(env["ONE_AUTH"])
	if err != nil {
		t.Fatal(err)
	}
	client, err := xmlrpc.NewClient(env["ONE_XMLRPC"], nil)
	if err != nil {
		t.Fatal(err)
	}
	var reply []any
	call := func(method string, params ...any) error {
		reply = nil
		return client.Call(method, append([]any{strings.TrimSpace(string(auth))}, params...), &reply)
	}

	err = errors.Join(
		call("one.host.allocate", "h1", "kvm", "kvm", -1),
		call("one.image.allocate", "NAME=disk SIZE=64", 1),
		call("one.vm.allocate", "CPU=1 MEMORY=64 DISK=[IMAGE=disk]", false),
		call("one.vm.info", 0),
	)
	if err != nil || !strings.Contains(reply[1].(string), "<STATE>3</STATE><LCM_STATE>3</LCM_STATE>") {
		t.Errorf("got %v %v, want a running VM", reply, err)
	}

	stop()
	if _, err := os.Stat(env["ONE_AUTH"]); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the credentials file outlived stop: %v", err)
	}
}

func TestStartHonoursACancelledContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := sim.Start(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want %v", err, context.Canceled)
	}
}
