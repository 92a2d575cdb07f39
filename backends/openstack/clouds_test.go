package openstack

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/invctl/invctl/backends"
	"github.com/invctl/invctl/backends/openstack/internal/api"
	"github.com/invctl/invctl/spec"
)

func testSite(env map[string]string, options spec.Values) backends.Site {
	return backends.Site{Options: options, Getenv: func(name string) string { return env[name] }, Log: func(backends.Request) {}}
}

func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Case 65. Each destination is the one that the openstack client takes from the same settings.
func TestSettingsLeadWhereTheClientGoes(t *testing.T) {
	t.Parallel()
	const login = `auth_url: "URL/v3", username: ann, password: secret`
	const inWeb = `auth: {` + login + `, project_name: web}`
	for name, row := range map[string]struct {
		entry   string
		files   map[string]string // under the directory of settings
		env     map[string]string
		options spec.Values
		// want is PROJECT@REGION and Nova's address, or a part of the error.
		want string
	}{
		"a variable completes the entry": {entry: `region_name: east, auth: {` + login + `}`, env: map[string]string{"OS_PROJECT_NAME": "home"}, want: "home@east"},
		"but stops where the default project was used": {
			entry: `region_name: east, auth: {` + login + `}`, env: map[string]string{"OS_PROJECT_NAME": "web"},
			want: "(project web, region east), but led invctl's first release to URL/v3 (project home, region east)",
		},
		"until the site states one": {
			entry: `region_name: east, auth: {` + login + `}`, env: map[string]string{"OS_PROJECT_NAME": "web"}, options: spec.Values{"project": "web"}, want: "web@east",
		},
		"the entry's name wins over the variable's": {entry: `region_name: east, ` + inWeb, env: map[string]string{"OS_PROJECT_NAME": "db"}, want: "web@east"},
		"an ID wins over a name":                    {entry: `region_name: east, ` + inWeb, env: map[string]string{"OS_PROJECT_ID": "db"}, want: "(project db, region east), but"},
		"variables of the same Keystone complete it": {
			entry: `region_name: east, auth: {auth_url: "URL", project_name: web}`,
			env:   map[string]string{"OS_AUTH_URL": "URL/v3/", "OS_USERNAME": "ann", "OS_PASSWORD": "secret"}, want: "web@east",
		},
		"those of another do not": {entry: inWeb, env: map[string]string{"OS_AUTH_URL": "http://ann:secret@127.0.0.1:1"}, want: "OS_AUTH_URL leads to 127.0.0.1:1, and the cloud"},

		"the first of the regions":   {entry: `regions: [west, east], ` + inWeb, want: "web@west URL/west/compute/v2.1/"},
		"a list in region_name":      {entry: `region_name: [west, east], ` + inWeb, want: "web@west"},
		"commas in region_name":      {entry: `region_name: "west,east", ` + inWeb, want: "web@west"},
		"regions beside region_name": {entry: `region_name: east, regions: [west, east], ` + inWeb, want: "region west), but led invctl's first release to the region east"},
		"a region's own values": {
			entry: `regions: [east, {name: west, values: {compute_endpoint_override: "URL/mine/v2.1"}}], ` + inWeb,
			env:   map[string]string{"OS_REGION_NAME": "west"}, want: "web@west URL/mine/v2.1/",
		},
		"a profile's regions": {
			entry: `profile: vendor, ` + inWeb, files: map[string]string{"clouds-public.json": `{"public-clouds": {"vendor": {"regions": ["west"]}}}`}, want: "web@west",
		},
		"the region in an address": {entry: `regions: [west], auth: {auth_url: "URL/{region_name}/v3", username: ann, password: secret}`, want: "URL/west/v3 (project home"},

		"an override":             {entry: `region_name: east, compute_endpoint_override: "URL/{region_name}-2/v2.1/%(project_id)s", ` + inWeb, want: "URL/east-2/v2.1/web/"},
		"one from a variable":     {entry: `region_name: east, ` + inWeb, env: map[string]string{"OS_COMPUTE_ENDPOINT_OVERRIDE": "URL/mine"}, want: "URL/mine/v2.1/"},
		"one into another region": {entry: `region_name: east, compute_endpoint: "URL/west/compute", ` + inWeb, want: "Nova's requests to the region west, and the site is in east"},
		"one with a password":     {entry: `region_name: east, volume_endpoint_override: "http://ann:secret@127.0.0.1:1", ` + inWeb, want: "override for Cinder must look like"},
		"a service's own region":  {entry: `region_name: east, network_region_name: west, ` + inWeb, want: "Neutron's requests to the region west"},

		"dashed keys":             {entry: `region-name: west, auth: {auth-url: "URL", username: ann, password: secret, project-name: web}`, want: "web@west"},
		"one that was overlooked": {entry: `region_name: west, auth: {` + login + `, project-name: web}`, want: "(project home, region west): state"},
		"secure.yml": {
			entry: `region_name: east, auth: {auth_url: "URL", username: ann}`, files: map[string]string{"secure.yml": `clouds: {c: {auth: {password: secret}}}`}, want: "home@east",
		},
		"clouds.json": {
			files: map[string]string{"clouds.json": `{"clouds": {"c": {"region_name": "west", "auth": {"auth_url": "URL", "username": "ann", "password": "secret"}}}}`}, want: "home@west",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, home := newStage(t), t.TempDir()
			fill, dir := strings.NewReplacer("_URL", "_URL", "URL", s.url).Replace, filepath.Join(home, "openstack")
			if err := os.Mkdir(dir, 0o700); err != nil {
				t.Fatal(err)
			}
			if row.entry != "" {
				writeFile(t, dir, "clouds.yaml", fill("clouds: {other: {auth: {auth_methods: [v3password, v3totp]}}, c: {"+row.entry+"}}"))
			}
			for name, text := range row.files {
				writeFile(t, dir, name, fill(text))
			}
			env := map[string]string{"OS_CLOUD": "c", "XDG_CONFIG_HOME": home}
			maps.Copy(env, row.env)
			for name := range env {
				env[name] = fill(env[name])
			}
			opened, err := New().Connect(t.Context(), testSite(env, row.options))
			got := fmt.Sprint(err)
			if err == nil {
				got = opened.Endpoint().Address + " " + opened.Endpoint().ID + " " + opened.(*conn).Root(api.Nova)
			}
			if !strings.Contains(got, fill(row.want)) || strings.Contains(got, "secret") {
				t.Errorf("got %s\nwant %s", got, fill(row.want))
			}
		})
	}
}

func TestAPasswordThatIsBadYAMLIsNotPrinted(t *testing.T) {
	t.Parallel()
	path := writeFile(t, t.TempDir(), "clouds.yaml", "clouds:\n  mine:\n    auth:\n      password: *canary\n")
	_, err := New().Connect(t.Context(), testSite(map[string]string{"OS_CLIENT_CONFIG_FILE": path, "OS_CLOUD": "mine"}, nil))
	wantError(t, err, "put quotes around")
	if strings.Contains(err.Error(), "canary") {
		t.Errorf("the error has the password: %v", err)
	}
}
