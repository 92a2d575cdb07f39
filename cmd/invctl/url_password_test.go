package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// Case 51. Each password is put in the endpoint of each backend, with and without a scheme, in a site and in the
// environment. testdata/script/url-password.txtar has the logins that succeed, and the loader's errors.
func TestAPasswordInAURLIsNeverPrinted(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	host := strings.TrimPrefix(server.URL, "http://")
	// The user is an address too, so that a parser which took it for the host would still stay on loopback.
	const user = "127.0.0.1"
	variables := map[string]string{"opennebula": "ONE_XMLRPC", "openstack": "OS_AUTH_URL", "vsphere": "GOVC_URL", "xenorchestra": "XOA_URL"}
	dir := t.TempDir()
	for _, backend := range platformNames() {
		var script, sites strings.Builder
		script.WriteString("env ONE_AUTH=auth OS_USERNAME=u OS_PASSWORD=p GOVC_USERNAME=u GOVC_PASSWORD=p XOA_TOKEN=t\n")
		run := func(errors int, command string) {
			fmt.Fprintf(&script, "status 1 invctl %s\nstderr -count=%d '^error: site '\n! stderr 'canary|70707'\n! stdout 'canary|70707'\n", command, errors)
		}
		count := 0
		for _, scheme := range []string{"http://", ""} {
			for _, special := range []string{"?", "#", "/", "@", "%", "%2F", ":", "://", " ", "[", `\`, "@" + user + "/"} {
				url := scheme + user + ":70707" + special + "canary@" + host
				if scheme == "" && (special == "@" || special == "%2F" || special == ":") {
					url += ":x" // a valid one would try https, again and again, on this plain server
				}
				fmt.Fprintf(&sites, "    s%d: {backend: %s, url: '%s', username: u, password: {env: XOA_TOKEN}}\n", count, backend, url)
				if count++; special == "?" {
					fmt.Fprintf(&script, "env '%s=%s'\n", variables[backend], url)
					run(1, "get -v --backend "+backend)
				}
			}
		}
		run(count, "plan -v -f sites.yaml")
		run(count, "plan -o json -f sites.yaml")
		fmt.Fprintf(&script, "-- auth --\nu:p\n-- sites.yaml --\napiVersion: invctl/v1\nkind: Inventory\nmetadata: {name: a}\nspec:\n  sites:\n%s", &sites)
		if err := os.WriteFile(filepath.Join(dir, backend+".txtar"), []byte(script.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	testscript.Run(t, scriptParams(dir))
}
