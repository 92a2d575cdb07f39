package simulator

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/invctl/invctl/backends/internal/tap"
)

func httpBody(t *testing.T, path string) string {
	t.Helper()
	message, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	_, body, _ := strings.Cut(string(message), "\r\n\r\n")
	return body
}

func TestResponsesEqualTheRecordedBytes(t *testing.T) {
	server := start(t, Options{})
	for _, name := range []string{"1-success-id", "2-success-document", "3-failure", "4-fault"} {
		got, err := exchange(server, strings.NewReader(httpBody(t, "testdata/raw/"+name+".request.http")))
		if want := httpBody(t, "testdata/raw/"+name+".response.http"); err != nil || got != want {
			t.Fatalf("%s: got %q %v, want %q", name, got, err, want)
		}
		server.inventory.templates.items[0].created = 1798189192
	}
}

func TestChunkedRequestsAreRefused(t *testing.T) {
	_, err := exchange(start(t, Options{}), io.MultiReader(strings.NewReader("<methodCall/>")))
	if err == nil || !strings.Contains(err.Error(), "HTTP 411") {
		t.Errorf("got %v, want HTTP 411", err)
	}
}

func TestAnEmojiStoredByReferenceBreaksThePool(t *testing.T) {
	server := start(t, Options{})
	must(t, server, "template.allocate", "<T><NAME>t</NAME><K>&#x1F600;</K></T>")
	_, err := post(server, "one.templatepool.info", Auth, -2, -1, -1)
	if f, ok := errors.AsType[*fault](err); !ok || f.code != faultEncoding {
		t.Errorf("got %v, want fault %d", err, faultEncoding)
	}
}

func TestMulticallGoesOnAfterAFailure(t *testing.T) {
	entry := func(method string, params ...any) string {
		return "<value><struct><member><name>methodName</name><value>" + method + "</value></member>" +
			"<member><name>params</name>" + encodeValue(params) + "</member></struct></value>"
	}
	server := start(t, Options{})
	got, err := postXML(server, "<methodCall><methodName>system.multicall</methodName><params><param><value><array><data>"+
		entry("one.nosuch")+entry("one.cluster.allocate", Auth, "c")+"</data></array></value></param></params></methodCall>")
	const want = "[map[faultCode:-506 faultString:Method 'one.nosuch' not defined] [[true 100 0]]]"
	if err != nil || fmt.Sprint(got) != want || len(server.Writes()) != 1 {
		t.Errorf("got %v %v with writes %v, want %s", got, err, server.Writes(), want)
	}
}

func TestFaults(t *testing.T) {
	for _, test := range []struct {
		fault   tap.Fault
		reply   string
		changed bool
	}{
		{tap.None, "[true 100 0]", true},
		{tap.Refuse, "[false [one.cluster.allocate] The server refused the call. 2048 -1 -1]", false},
		{tap.Busy, `HTTP 503, Retry-After "0"`, false},
		{tap.LoseReply, "EOF", true},
		{tap.Ignore, "[true 100 0]", false},
	} {
		server := start(t, Options{})
		server.Intercept(func(tap.Call) tap.Fault { return test.fault })
		reply := fmt.Sprint(post(server, "one.cluster.allocate", Auth, "c"))
		_, err := server.Call("one.cluster.info", 100)
		if !strings.Contains(reply, test.reply) || (err == nil) != test.changed {
			t.Errorf("fault %d: got %s and then %v, want %s and changed=%v", test.fault, reply, err, test.reply, test.changed)
		}
	}
}

func TestEveryWriteCanBeIgnored(t *testing.T) {
	server := start(t, Options{})
	server.Intercept(func(tap.Call) tap.Fault { return tap.Ignore })
	samples := map[rune]any{'#': 7, 'i': 1, 'm': 1, 'b': true, 'a': []any{1}, 'n': "n", 't': "", 's': "s"}
	for name, m := range server.inventory.methods {
		if !m.write {
			continue
		}
		params, want := []any{Auth}, 7
		for _, letter := range m.letters() {
			params = append(params, samples[letter])
		}
		if m.nextID != nil {
			want = *m.nextID
		}
		if got, err := post(server, name, params...); err != nil || got[0] != true || got[1] != want {
			t.Errorf("%s: got %v %v, want success with %d", name, got, err, want)
		}
	}
}

func TestCallsAreDescribedWithoutSecrets(t *testing.T) {
	server := start(t, Options{})
	for _, test := range []struct {
		params []any
		want   tap.Call
	}{
		{[]any{-2, -1, -1}, tap.Call{Method: "one.vnpool.info", Detail: "-2 -1 -1"}},
		{[]any{3}, tap.Call{Method: "one.vm.info", Target: "3"}},
		{[]any{"poweroff", 3}, tap.Call{Method: "one.vm.action", Target: "3", Detail: "poweroff", Write: true}},
		{[]any{100, 4}, tap.Call{Method: "one.cluster.delhost", Target: "100", Detail: "4", Write: true}},
		{[]any{0, "A=1"}, tap.Call{Method: "one.host.update", Target: "0", Detail: "replace", Write: true}},
		{[]any{0, "A=1", 1}, tap.Call{Method: "one.host.update", Target: "0", Detail: "merge", Write: true}},
		{[]any{"NAME=t CONTEXT=[PASSWORD=secret]"}, tap.Call{Method: "one.template.allocate", Detail: "t", Write: true}},
		{[]any{"bob", "secret", "core"}, tap.Call{Method: "one.user.allocate", Detail: "bob", Write: true}},
		{[]any{2, "secret"}, tap.Call{Method: "one.user.passwd", Target: "2", Write: true}},
	} {
		server.Reset()
		_, err := post(server, test.want.Method, append([]any{Auth}, test.params...)...)
		if got := server.Calls(); err != nil || !slices.Equal(got, []tap.Call{test.want}) {
			t.Errorf("got %+v %v, want %+v", got, err, test.want)
		}
	}
}

func TestPeakConcurrency(t *testing.T) {
	const callers = 5
	server := start(t, Options{})
	var arrived, done sync.WaitGroup
	arrived.Add(callers)
	server.Intercept(func(tap.Call) tap.Fault {
		arrived.Done()
		arrived.Wait()
		return tap.None
	})
	ask := func() {
		if _, err := post(server, "one.system.version", Auth); err != nil {
			t.Error(err)
		}
	}
	for range callers {
		done.Go(ask)
	}
	done.Wait()
	server.Intercept(nil)
	ask()
	if got := server.PeakConcurrency(); got != callers {
		t.Errorf("got a peak of %d, want %d", got, callers)
	}
}
