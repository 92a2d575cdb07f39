package openstack

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/invctl/invctl/backends"
)

// answering returns a connection whose every request gets one canned answer, for replies that the lab never gives.
func answering(t *testing.T, status int, body string) *conn {
	t.Helper()
	canned := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(canned.Close)
	client := &gophercloud.ServiceClient{ProviderClient: &gophercloud.ProviderClient{}, Endpoint: canned.URL + "/"}
	return &conn{services: map[*service]*gophercloud.ServiceClient{neutron: client, nova: client, octavia: client}}
}

func errorClass(err error) string {
	if _, ok := errors.AsType[*backends.TemporaryError](err); ok {
		return "temporary"
	}
	if _, ok := errors.AsType[*backends.UnknownOutcomeError](err); ok {
		return "unknown"
	}
	return "final"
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
		_, err := answering(t, row.status, row.body).send(t.Context(), request{service: octavia, method: http.MethodPost, path: "x"})
		if wantError(t, err, row.message); errorClass(err) != row.class {
			t.Errorf("%v is %s, want %s", err, errorClass(err), row.class)
		}
	}
}

func TestAnOddListIsNeverTakenForAnEmptyOne(t *testing.T) {
	for _, row := range []struct {
		res           *resource
		status        int
		body, message string
	}{
		{networks, 200, `<html>Maintenance</html>`, "cannot be read"},
		{networks, 200, `{"versions": []}`, "cannot be read"},
		{networks, 200, `{"networks": [{"name": "no ID"}]}`, "cannot be read"},
		{networks, 200, `{"networks": [], "networks_links": [{"rel": "next", "href": "/networks?marker=1"}]}`, "do not advance"},
		{networks, 404, ``, "HTTP 404"},
		{pools, 403, ``, "load-balancer_member"},
		{servers, 200, `{"servers": [{"id": "1", "status": "UNKNOWN"}]}`, "a cell that Nova cannot reach"},
	} {
		_, err := answering(t, row.status, row.body).list(t.Context(), row.res, nil)
		wantError(t, err, row.message)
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
		if got := new(conn).root(neutron, neutron.locate(catalog, "public", region)); got != want || err != nil {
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
