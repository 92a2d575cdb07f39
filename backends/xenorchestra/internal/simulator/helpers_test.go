package simulator_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/google/go-cmp/cmp"

	"github.com/invctl/invctl/backends/xenorchestra/internal/simulator"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	// patience only bounds a test that would otherwise hang.
	patience = time.Minute
)

type (
	params = simulator.Params
	list   = []any
)

// fixture is a simulator with one admin's socket, through which tests act.
type fixture struct {
	*simulator.Server
	*client
}

func start(t *testing.T, timing simulator.Timing) fixture {
	t.Helper()
	server, err := simulator.Start(timing)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	admin := dial(t, server)
	admin.ok("session.signIn", params{"token": server.Token})
	server.Reset()
	return fixture{server, admin}
}

type message struct {
	ID     int              `json:"id"`
	Method string           `json:"method"`
	Params params           `json:"params"`
	Result any              `json:"result"`
	Error  *simulator.Error `json:"error"`
}

type client struct {
	t      *testing.T
	ctx    context.Context
	conn   *websocket.Conn
	lastID int
	pushed []params
}

func dial(t *testing.T, server *simulator.Server) *client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	conn, _, err := websocket.Dial(ctx, server.URL+"/api/", nil) //nolint:bodyclose // Dial closes it
	if err != nil {
		t.Fatal(err)
	}
	conn.SetReadLimit(-1)
	t.Cleanup(func() { _ = conn.CloseNow() })
	return &client{t: t, ctx: ctx, conn: conn}
}

func (c *client) send(method string, p params) error {
	c.lastID++
	return wsjson.Write(c.ctx, c.conn, params{"jsonrpc": "2.0", "id": c.lastID, "method": method, "params": with(p, nil)})
}

// receive returns the next reply, and keeps the notifications that come before it.
func (c *client) receive() (message, error) {
	for {
		var m message
		if err := wsjson.Read(c.ctx, c.conn, &m); err != nil || m.Method != "all" {
			return m, err
		}
		c.pushed = append(c.pushed, m.Params)
	}
}

func (c *client) call(method string, p params) (any, error) {
	if err := c.send(method, p); err != nil {
		return nil, err
	}
	m, err := c.receive()
	if m.Error != nil {
		return nil, m.Error
	}
	return m.Result, err
}

func (c *client) ok(method string, p params) any {
	c.t.Helper()
	result, err := c.call(method, p)
	if err != nil {
		c.t.Fatalf("%s: %v", method, err)
	}
	return result
}

func (c *client) id(method string, p params) string {
	c.t.Helper()
	result := c.ok(method, p)
	if record, isRecord := result.(params); isRecord {
		result = record["id"]
	}
	return result.(string)
}

// fails requires an error with that code, and returns its data.
func (c *client) fails(code int, method string, p params) any {
	c.t.Helper()
	_, err := c.call(method, p)
	refusal, ok := errors.AsType[*simulator.Error](err)
	if !ok || refusal.Code != code {
		c.t.Fatalf("%s %v: got %v, want code %d", method, p, err, code)
	}
	return refusal.Data
}

func (c *client) failsInXAPI(code, method string, p params) {
	c.t.Helper()
	equal(c.t, at(c.fails(-32000, method, p), "code"), code)
}

// loses requires the socket to close in place of a reply.
func (c *client) loses(method string, p params) {
	c.t.Helper()
	_, err := c.call(method, p)
	if _, answered := errors.AsType[*simulator.Error](err); err == nil || answered || c.ctx.Err() != nil {
		c.t.Fatalf("%s: got %v, want a closed socket", method, err)
	}
}

func (c *client) objects(filter any) params {
	c.t.Helper()
	return c.ok("xo.getAllObjects", params{"filter": filter}).(params)
}

// seen is the cache's record of an object, or nil.
func (c *client) seen(id string) any {
	c.t.Helper()
	return c.objects(params{"id": id})[id]
}

func (f fixture) vmParams(extra params) params {
	return with(params{"template": f.Lab.Template, "name_label": "web", "VIFs": list{params{"network": f.Lab.Network}}}, extra)
}

func (f fixture) newVM(extra params) string {
	f.t.Helper()
	return f.id("vm.create", f.vmParams(extra))
}

// has compares true fields, named by dotted paths.
func (f fixture) has(id string, want params) {
	f.t.Helper()
	record, got := f.Record(id), params{}
	if record == nil {
		f.t.Fatalf("%s does not exist", id)
	}
	for path := range want {
		got[path] = at(record, path)
	}
	equal(f.t, got, want)
}

func (f fixture) gone(ids ...string) {
	f.t.Helper()
	for _, id := range ids {
		equal(f.t, f.Record(id), nil)
	}
}

func (f fixture) patch(id string, fields params) {
	f.t.Helper()
	if err := f.Patch(id, fields); err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) links(id, field string) (ids []string) {
	for _, link := range f.Record(id)[field].(list) {
		ids = append(ids, link.(string))
	}
	return ids
}

// disks maps a VM's positions to its VDIs.
func (f fixture) disks(vmID string) map[string]string {
	disks := map[string]string{}
	for _, id := range f.links(vmID, "$VBDs") {
		if drive := f.Record(id); drive["VDI"] != nil {
			disks[drive["position"].(string)] = drive["VDI"].(string)
		}
	}
	return disks
}

func with(base, extra params) params {
	merged := params{}
	maps.Copy(merged, base)
	maps.Copy(merged, extra)
	return merged
}

func at(value any, path string) any {
	for key := range strings.SplitSeq(path, ".") {
		record, _ := value.(params)
		value = record[key]
	}
	return value
}

// equal compares two values as JSON.
func equal(t *testing.T, got, want any) {
	t.Helper()
	var pair [2]any
	data, err := json.Marshal(list{want, got})
	if err = errors.Join(err, json.Unmarshal(data, &pair)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(pair[0], pair[1]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for pause := time.Millisecond; !holds(); pause *= 2 {
		if pause > patience {
			t.Fatal("it never happened")
		}
		time.Sleep(pause)
	}
}
