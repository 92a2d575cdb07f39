package openstack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/invctl/invctl/backends/internal/conformance"
	"github.com/invctl/invctl/engine"
)

// stage serves prepared replies, for clouds that the lab cannot be. It is no simulator: it filters nothing and changes nothing.
// A list that has no reply is empty.
type stage struct {
	t   testing.TB
	url string

	mu      sync.Mutex
	catalog map[string]string // the path of each type of service, under /REGION
	replies map[string]reply  // by method and path, as in "GET /east/compute/v2.1/servers/detail"
	writes  []string
	reads   []string // without the service's address, as in "ports?device_id=s1"
}

type reply func(body string) (status int, text string)

func always(status int, text string) reply {
	return func(string) (int, string) { return status, text }
}

const (
	stagedNova    = "/east/compute/v2.1/"
	stagedNeutron = "/east/network/v2.0/"
	stagedCinder  = "/east/volume/v3/home/"
	stagedHeat    = "/east/heat/v1/home/"
)

var servicePath = regexp.MustCompile(`^/east/\w+/v[0-9.]+/(home/|lbaas/)?`)

// newStage has the regions east and west. A project's ID is its name, and the user's default project is home.
func newStage(t testing.TB) *stage {
	s := &stage{t: t, replies: map[string]reply{}, catalog: map[string]string{
		"network": "/network", "compute": "/compute/v2.1", "volumev3": "/volume/v3/home", "image": "/image", "load-balancer": "/lb",
	}}
	listening := httptest.NewServer(s)
	t.Cleanup(listening.Close)
	s.url = listening.URL
	return s
}

func (s *stage) env() map[string]string {
	return map[string]string{"OS_AUTH_URL": s.url + "/v3", "OS_USERNAME": "ann", "OS_PASSWORD": "secret", "OS_REGION_NAME": "east"}
}

func (s *stage) driver() *conformance.Driver { return conformance.NewDriver(s.t, New(), s.env()) }

func (s *stage) on(request string, answer reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies[request] = answer
}

// has serves an object at its own address and as the only one in its list.
func (s *stage) has(list, one string, text func() string) {
	item := strings.TrimSuffix(list, "/detail") + "/" + parseRecord(s.t, text()).id()
	s.on("GET "+list, func(string) (int, string) { return http.StatusOK, fmt.Sprintf(`{%q: [%s]}`, listKey(list), text()) })
	s.on("GET "+item, func(string) (int, string) {
		if text() == "" {
			return http.StatusNotFound, ""
		}
		return http.StatusOK, fmt.Sprintf(`{%q: %s}`, one, text())
	})
}

// lists serves some objects in their list alone, which is all that a plan reads.
func (s *stage) lists(list string, texts ...string) {
	s.on("GET "+list, always(http.StatusOK, fmt.Sprintf(`{%q: [%s]}`, listKey(list), strings.Join(texts, ","))))
}

func fixedText(text string) func() string { return func() string { return text } }

func listKey(list string) string {
	key := strings.NewReplacer("os-", "", "-", "_").Replace(path.Base(strings.TrimSuffix(list, "/detail")))
	return cmp.Or(map[string]string{"types": "volume_types"}[key], key)
}

func (s *stage) wantWrites(want ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.writes, want) {
		s.t.Errorf("the writes are %q, want %q", s.writes, want)
	}
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("Content-Type", "application/json")
	if strings.HasSuffix(r.URL.Path, "/v3/auth/tokens") {
		s.serveToken(w, r, body)
		return
	}
	if r.Method != http.MethodGet {
		s.writes = append(s.writes, strings.TrimSpace(r.Method+" "+r.URL.Path+" "+string(body)))
	} else {
		read, _ := url.QueryUnescape(r.URL.RequestURI())
		s.reads = append(s.reads, servicePath.ReplaceAllString(read, ""))
	}
	answer, known := s.replies[r.Method+" "+r.URL.Path]
	switch key := listKey(r.URL.Path); {
	case known:
	case r.Method == http.MethodGet && strings.HasSuffix(key, "s"):
		answer = always(http.StatusOK, fmt.Sprintf(`{%q: []}`, key))
	default:
		answer = always(http.StatusNotFound, "")
	}
	status, text := answer(string(body))
	w.WriteHeader(status)
	fmt.Fprint(w, text)
}

func (s *stage) serveToken(w http.ResponseWriter, r *http.Request, body []byte) {
	if r.Method == http.MethodDelete {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	var login record
	_ = json.Unmarshal(body, &login) // without a scope, it is for the default project
	scope := login.record("auth").record("scope").record("project")
	project := cmp.Or(scope.id(), scope.text("name"), "home")
	var catalog []record
	for _, serviceType := range slices.Sorted(maps.Keys(s.catalog)) {
		var endpoints []record
		for _, region := range []string{"east", "west"} {
			endpoints = append(endpoints, record{"interface": "public", "region_id": region, "url": s.url + "/" + region + s.catalog[serviceType]})
		}
		catalog = append(catalog, record{"type": serviceType, "endpoints": endpoints})
	}
	w.Header().Set("X-Subject-Token", "token")
	w.WriteHeader(http.StatusCreated)
	if err := json.NewEncoder(w).Encode(record{"token": record{"user": record{"id": "ann"}, "project": record{"id": project, "name": project}, "catalog": catalog}}); err != nil {
		s.t.Error(err)
	}
}

// stagedFile is an inventory with one document.
func stagedFile(kind, name, rest string) string {
	return fmt.Sprintf("{apiVersion: invctl/v1, kind: Inventory, metadata: {name: test}}\n---\n{apiVersion: openstack/v1, kind: %s, metadata: {name: %s}, %s}", kind, name, rest)
}

// documents writes lines of the form `Kind/name rest of a flow mapping` as YAML.
func documents(lines ...string) string {
	var text strings.Builder
	for _, line := range lines {
		subject, rest, _ := strings.Cut(line, " ")
		kind, name, _ := strings.Cut(subject, "/")
		version := map[bool]string{true: "invctl/v1", false: "openstack/v1"}[kind == "Inventory"]
		fmt.Fprintf(&text, "---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", version, kind, name, rest)
	}
	return text.String()
}

// appNetwork is an inventory with a network and a subnet, both called app, and further documents.
func appNetwork(lines ...string) string {
	return documents(append([]string{"Inventory/test", "Network/app", appSubnet}, lines...)...)
}

// appSubnet keeps the addresses that Neutron picks at random apart from those that the tests state.
const appSubnet = "Subnet/app spec: {network: app, cidr: 10.0.0.0/24, allocationPools: [{start: 10.0.0.100, end: 10.0.0.199}]}"

// tinyServer declares a server on the network app, with more fields and, after them, more of the document.
func tinyServer(name, fields string, rest ...string) string {
	return fmt.Sprintf("Server/%s spec: {image: blank, flavor: m1.tiny, nics: [{network: app}], %s}, %s", name, fields, strings.Join(rest, ""))
}

var prune = engine.Options{Prune: true}

func replace(kind, name string) engine.Options {
	return engine.Options{Replace: []engine.Pattern{{Kind: kind, Name: name}}}
}
