package sim_test

import (
	"context"
	"errors"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/invctl/invctl/backends/xenorchestra/sim"
)

func TestServesItsEnvironmentUntilTheContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	env, stop, err := sim.Start(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	conn, _, err := websocket.Dial(ctx, env["XOA_URL"]+"/api/", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()

	signIn := map[string]any{"jsonrpc": "2.0", "id": 1, "method": "session.signIn", "params": map[string]string{"token": env["XOA_TOKEN"]}}
	var reply struct{ Result struct{ Permission string } }
	if err := errors.Join(wsjson.Write(ctx, conn, signIn), wsjson.Read(ctx, conn, &reply)); err != nil || reply.Result.Permission != "admin" {
		t.Fatalf("signed in as %+v: %v", reply, err)
	}

	cancel()
	if _, _, err := conn.Read(t.Context()); err == nil {
		t.Error("the socket outlived the context")
	}
	if _, _, err := sim.Start(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("starting with an ended context: got %v", err)
	}
}
