package xenorchestra_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// witness reads a server, real or simulated, with none of the backend's code.
type witness struct {
	env map[string]string
}

// call signs in on a socket of its own, and returns the result of one call.
func (w witness) call(t *testing.T, credentials map[string]any, method string, params map[string]any) any {
	t.Helper()
	insecure, _ := strconv.ParseBool(w.env["XOA_INSECURE"])
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: insecure}}}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ws, _, err := websocket.Dial(ctx, strings.TrimRight(w.env["XOA_URL"], "/")+"/api/", &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial closes it
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = ws.CloseNow() }()
	ws.SetReadLimit(-1)
	send := func(method string, params map[string]any) any {
		err := wsjson.Write(ctx, ws, map[string]any{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
		var reply struct {
			ID            int
			Result, Error any
		}
		for err == nil && reply.ID == 0 { // notifications have none
			err = wsjson.Read(ctx, ws, &reply)
		}
		if err != nil || reply.Error != nil {
			t.Fatalf("%s: %v %v", method, err, reply.Error)
		}
		return reply.Result
	}
	send("session.signIn", credentials)
	return send(method, params)
}

// record finds an object of a pool or of a store.
func (w witness) record(t *testing.T, id string) map[string]any {
	t.Helper()
	token := map[string]any{"token": w.env["XOA_TOKEN"]}
	if found, ok := w.call(t, token, "xo.getAllObjects", map[string]any{"filter": map[string]any{"id": id}}).(map[string]any)[id]; ok {
		return found.(map[string]any)
	}
	for _, method := range []string{"user.getAll", "group.getAll", "resourceSet.getAll", "acl.get", "cloudConfig.getAll", "cloudConfig.getAllNetworkConfigs"} {
		for _, item := range w.call(t, token, method, map[string]any{}).([]any) {
			if item.(map[string]any)["id"] == id {
				return item.(map[string]any)
			}
		}
	}
	t.Fatalf("the server has no object %s", id)
	return nil
}

var pathStep = regexp.MustCompile(`^([^[?]+)(?:\[(.+)=(.*)\])?(\?)?$`)

// look follows a path such as "$VBDs[position=0].VDI.size". A step into an ID is a step into that object, and one into
// a list is a step into each item. The distinct values are sorted and joined by commas; after "?" they are only counted.
// The path "signs in with NAME" tries the password in that variable.
func (w witness) look(t *testing.T, _, id, path string) string {
	t.Helper()
	open := func(value any) map[string]any {
		if id, isID := value.(string); isID {
			return w.record(t, id)
		}
		return value.(map[string]any)
	}
	if variable, ok := strings.CutPrefix(path, "signs in with "); ok {
		self := w.call(t, map[string]any{"email": open(id)["email"], "password": w.env[variable]}, "session.getUser", map[string]any{})
		return strconv.FormatBool(open(self)["id"] == id)
	}
	values := []any{id}
	for step := range strings.SplitSeq(path, ".") {
		parts := pathStep.FindStringSubmatch(step)
		var next []any
		for _, value := range values {
			switch found := open(value)[parts[1]].(type) {
			case nil:
			case []any:
				next = append(next, found...)
			default:
				next = append(next, found)
			}
		}
		values = slices.DeleteFunc(next, func(value any) bool { return parts[2] != "" && show(open(value)[parts[2]]) != parts[3] })
		if parts[4] != "" {
			return strconv.Itoa(len(values))
		}
	}
	var shown []string
	for _, value := range values {
		if text := show(value); !strings.HasPrefix(text, "invctl:") {
			shown = append(shown, text)
		}
	}
	return strings.Join(slices.Compact(sorted(shown...)), ",")
}

func show(value any) string {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(value)
}

// awaitDrivers waits for a guest that has just been started, so that the next step finds it able to hot-plug.
func (w witness) awaitDrivers(t *testing.T, _ int, id string) {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		vm := w.record(t, id)
		if vm["power_state"] != "Running" || vm["pvDriversDetected"] == true {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("the guest's drivers do not report: the template needs them")
		}
	}
}
