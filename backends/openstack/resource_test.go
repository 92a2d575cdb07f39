package openstack

import (
	"cmp"
	"strings"
	"testing"
)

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
		s := newStage(t)
		c, err := New().Connect(t.Context(), testSite(s.env(), nil))
		if err != nil {
			t.Fatal(err)
		}
		s.on("GET "+strings.TrimPrefix(c.(*conn).Root(row.res.service), s.url)+cmp.Or(row.res.listPath, row.res.path), always(row.status, row.body))
		_, err = c.(*conn).list(t.Context(), row.res, nil)
		wantError(t, err, row.message)
	}
}
