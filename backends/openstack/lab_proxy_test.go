//go:build openstacklab

package openstack

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/invctl/invctl/backends/internal/tap"
	"github.com/invctl/invctl/backends/openstack/internal/api"
)

// proxy stands between invctl and the lab, to watch and disturb its requests. /PORT/PATH leads to the service on that port.
type proxy struct {
	tap.Tap
	url   string
	ports []string // those of the lab's services; it forwards to no other

	// writing makes a login wait for the writes in flight. No client can see a create that a killed run sent
	// and that the service has yet to store.
	writing sync.RWMutex

	mu   sync.Mutex
	bent bends
}

// bends are ways in which the proxy makes the lab look like another cloud.
type bends struct {
	pageSize int      // of every list
	without  []string // service types to take out of the catalog
	// health gives a pool member's operating status, by its ID, as a load balancer with a data plane would.
	health func(id string) string
}

func newProxy(t *testing.T, direct *conn) *proxy {
	p := &proxy{}
	for _, s := range []*api.Service{api.Keystone, api.Neutron, api.Octavia, api.Nova, api.Cinder, api.Glance} {
		address, err := url.Parse(direct.Root(s))
		if err != nil || address.Hostname() != "127.0.0.1" {
			t.Fatalf("%s is not on this machine", direct.Root(s))
		}
		p.ports = append(p.ports, address.Port())
	}
	listening := httptest.NewServer(p)
	t.Cleanup(listening.Close)
	p.url = listening.URL
	return p
}

func (p *proxy) bend(b bends) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bent = b
}

func (p *proxy) bends() bends {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bent
}

// via turns the lab's addresses in a text into the proxy's.
func (p *proxy) via(text string) string {
	return strings.ReplaceAll(text, "http://127.0.0.1:", p.url+"/")
}

var (
	pathPrefix = regexp.MustCompile(`^/v[0-9.]+/([0-9a-f]{32}/|lbaas/)?`)
	pathID     = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// describe names a request like "PUT routers/ID/tags". Its target is the last ID in its path.
func describe(r *http.Request, path string, body []byte) tap.Call {
	path = pathPrefix.ReplaceAllString(path, "")
	call := tap.Call{Method: r.Method + " " + pathID.ReplaceAllString(path, "ID"), Write: r.Method != http.MethodGet && path != "auth/tokens"}
	if ids := pathID.FindAllString(path, -1); ids != nil {
		call.Target = ids[len(ids)-1]
	}
	var action record
	if strings.HasSuffix(path, "/action") && json.Unmarshal(body, &action) == nil {
		for name := range action {
			call.Detail = name
		}
	}
	if r.URL.Query().Has("marker") {
		call.Detail = "next page"
	}
	return call
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	port, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	body, err := io.ReadAll(r.Body)
	if err != nil || !slices.Contains(p.ports, port) {
		http.Error(w, "not a request for the lab", http.StatusMisdirectedRequest)
		return
	}
	call := describe(r, "/"+path, body)
	if call.Method == "POST auth/tokens" {
		p.writing.Lock()
		defer p.writing.Unlock()
	} else if call.Write {
		p.writing.RLock()
		defer p.writing.RUnlock()
	}
	forward := func(w http.ResponseWriter) {
		// The lab serves a request even if its sender has been killed.
		ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
		defer cancel()
		request := r.Clone(ctx)
		request.Body = io.NopCloser(bytes.NewReader(body))
		request.URL.Path, request.URL.RawPath = "/"+path, ""
		p.forward(w, request, port, call)
	}
	switch fault := p.Observe(call); {
	case fault == tap.Refuse:
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error": {"message": "refused by the test"}}`)
	case fault == tap.Ignore:
		w.WriteHeader(http.StatusAccepted)
	case fault.Unanswered():
		if !fault.Unserved() {
			forward(httptest.NewRecorder())
		}
		fault.Answer(w, r)
	default:
		forward(w)
	}
}

func (p *proxy) forward(w http.ResponseWriter, r *http.Request, port string, call tap.Call) {
	bent := p.bends()
	if bent.pageSize > 0 && r.Method == http.MethodGet && !strings.HasSuffix(call.Method, "/ID") {
		query := r.URL.Query()
		query.Set("limit", strconv.Itoa(bent.pageSize))
		r.URL.RawQuery = query.Encode()
	}
	reverse := httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true},
		Rewrite:   func(out *httputil.ProxyRequest) { out.SetURL(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port}) },
	}
	var edit func(body string) string
	switch {
	case call.Method == "POST auth/tokens" || call.Method == "GET auth/tokens":
		edit = func(token string) string {
			for _, serviceType := range bent.without {
				token = strings.ReplaceAll(token, strconv.Quote(serviceType), `"withdrawn"`)
			}
			return p.via(token)
		}
	case call.Method == "GET pools/ID/members/ID" && bent.health != nil:
		edit = func(member string) string {
			return healthOfMember.ReplaceAllString(member, `"operating_status": "`+bent.health(call.Target)+`"`)
		}
	}
	if edit != nil {
		reverse.ModifyResponse = func(response *http.Response) error {
			body, err := io.ReadAll(response.Body)
			text := edit(string(body))
			response.Body = io.NopCloser(strings.NewReader(text))
			response.Header.Set("Content-Length", strconv.Itoa(len(text)))
			return err
		}
	}
	reverse.ServeHTTP(w, r)
}

var healthOfMember = regexp.MustCompile(`"operating_status": *"\w+"`)

// once gives the first call with that method a fault, after running each of the functions.
func (p *proxy) once(method string, fault tap.Fault, before ...func()) {
	var first sync.Once
	p.Intercept(func(call tap.Call) tap.Fault {
		chosen := tap.None
		if strings.TrimSpace(call.Method+" "+call.Detail) == method {
			first.Do(func() {
				for _, run := range before {
					run()
				}
				chosen = fault
			})
		}
		return chosen
	})
}

// onceEach gives the first call with each method its fault, and checks at the end of the test that all were made.
func (p *proxy) onceEach(t *testing.T, faults map[string]tap.Fault) {
	var left sync.Map
	for method, fault := range faults {
		left.Store(method, fault)
	}
	p.Intercept(func(call tap.Call) tap.Fault {
		chosen, _ := left.LoadAndDelete(strings.TrimSpace(call.Method + " " + call.Detail))
		fault, _ := chosen.(tap.Fault)
		return fault
	})
	t.Cleanup(func() {
		for method := range left.Range {
			t.Errorf("there was no %s to disturb", method)
		}
	})
}

// count returns the number of calls with that method since the last Reset.
func (p *proxy) count(method string) int {
	return len(slices.DeleteFunc(p.Calls(), func(call tap.Call) bool { return call.Method != method }))
}
