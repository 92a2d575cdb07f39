package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/invctl/invctl/backends/internal/kit"
)

// answering returns a connection whose every request gets one canned answer, for replies that the lab never gives.
func answering(t *testing.T, status int, body string) *Client {
	t.Helper()
	canned := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(canned.Close)
	client := &gophercloud.ServiceClient{ProviderClient: &gophercloud.ProviderClient{}, Endpoint: canned.URL + "/"}
	return &Client{services: map[*Service]*gophercloud.ServiceClient{Octavia: client}}
}

func errorClass(err error) string {
	switch {
	case kit.IsTemporary(err):
		return "temporary"
	case kit.IsUnknown(err):
		return "unknown"
	default:
		return "final"
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func TestRefusals(t *testing.T) {
	for _, row := range []struct {
		status               int
		body, class, message string
	}{
		{409, `{"faultstring": "Load Balancer 1 is immutable and cannot be updated."}`, "temporary", "is immutable"},
		{409, `{"faultstring": "Duplicate member on ip address 10.0.0.1."}`, "final", "Duplicate member on ip address 10.0.0.1 (HTTP 409 from Octavia, POST x)"},
		{412, `{"NeutronError": {"message": "Constrained to 3,\nbut is 4"}}`, "temporary", "Constrained to 3, but is 4"},
		{413, `{"overLimit": {"code": 413, "message": "Quota exceeded"}}`, "final", "Quota exceeded"},
		{500, `{}`, "unknown", "Internal Server Error"},
		{503, `<html>`, "temporary", "Service Unavailable"},
		{504, ``, "unknown", "Gateway Timeout"},
	} {
		_, err := answering(t, row.status, row.body).Send(t.Context(), Request{Service: Octavia, Method: http.MethodPost, Path: "x"})
		if wantError(t, err, row.message); errorClass(err) != row.class {
			t.Errorf("%v is %s, want %s", err, errorClass(err), row.class)
		}
	}
}

func TestCatalog(t *testing.T) {
	catalog := &tokens.ServiceCatalog{Entries: []tokens.CatalogEntry{
		{Type: "network", Endpoints: []tokens.Endpoint{
			{Interface: "public", RegionID: "east", URL: "https://east:9696"},
			{Interface: "public", RegionID: "west", URL: "https://west:9696/v2.0"},
			{Interface: "internal", RegionID: "west", URL: "https://inside:9696"},
		}},
	}}
	for stated, want := range map[string]string{"east": "https://east:9696/v2.0/", "west": "https://west:9696/v2.0/"} {
		region, err := chooseRegion(catalog, "public", stated)
		if got := new(Client).root(Neutron, Neutron.locate(catalog, "public", region)); got != want || err != nil {
			t.Errorf("in %s: got %q, %v", stated, got, err)
		}
	}
	if region, err := chooseRegion(catalog, "internal", ""); region != "west" || err != nil {
		t.Errorf("the only internal region: got %q, %v", region, err)
	}
	for _, stated := range []string{"", "north"} {
		_, err := chooseRegion(catalog, "public", stated)
		wantError(t, err, "regions (east, west)")
	}
}
