package api

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gophercloud/gophercloud/v2"

	"github.com/invctl/invctl/backends"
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

func TestSettings(t *testing.T) {
	dir := t.TempDir()
	file := writeFile(t, dir, "clouds.yaml", `
clouds:
  base: &base
    region_name: one
    regions: [one, two]
    auth: {auth_url: "https://a.example", username: ann, project_id: 0012}
  split: {<<: *base, cacert: ~/ca.pem}
  hosted: {profile: vendor, auth: {username: bob}}
`)
	writeFile(t, dir, "secure.yaml", "clouds: {split: {auth: {password: 0640}}}")
	writeFile(t, dir, "clouds-public.yaml", `public-clouds: {vendor: {auth: {auth_url: "https://v.example"}}}`)

	for name, row := range map[string]struct {
		env     map[string]string
		options spec.Values
		want    settings
	}{
		"variables": {
			env:  map[string]string{"OS_AUTH_URL": "https://e.example", "OS_USERNAME": "eve", "OS_PROJECT_ID": "1"},
			want: settings{"auth_url": "https://e.example", "username": "eve", "project_id": "1"},
		},
		"a site's project replaces the environment's": {
			env: map[string]string{"OS_AUTH_URL": "https://e.example", "OS_PROJECT_ID": "1"}, options: spec.Values{"project": "b"},
			want: settings{"auth_url": "https://e.example", "project_name": "b"},
		},
		"a site's url gets nothing from the environment": {
			env:     map[string]string{"OS_CLOUD": "split", "OS_PASSWORD": "secret", "OS_TOKEN": "secret", "OS_CERT": "mine.pem"},
			options: spec.Values{"url": "https://file.example", "insecure": true},
			want:    settings{"auth_url": "https://file.example", "insecure": "true"},
		},
		"a site's cloud gets no password from the environment": {
			env: map[string]string{"OS_PASSWORD": "secret"}, options: spec.Values{"cloud": "hosted"},
			want: settings{"auth_url": "https://v.example", "username": "bob", "profile": "vendor"},
		},
		"secure.yaml, with scalars as typed": {
			env: map[string]string{"OS_CLOUD": "split", "HOME": "/home/ann", "OS_REGION_NAME": "two"},
			want: settings{
				"auth_url": "https://a.example", "username": "ann", "password": "0640", "project_id": "0012",
				"region_name": "two", "cacert": filepath.Join("/home/ann", "ca.pem"),
			},
		},
		"OS_PASSWORD completes OS_CLOUD": {
			env:  map[string]string{"OS_CLOUD": "hosted", "OS_PASSWORD": "secret"},
			want: settings{"auth_url": "https://v.example", "username": "bob", "password": "secret", "profile": "vendor"},
		},
	} {
		row.env["OS_CLIENT_CONFIG_FILE"] = file
		got, err := siteSettings(testSite(row.env, row.options))
		for key, value := range got {
			if value == "" {
				delete(got, key)
			}
		}
		if diff := cmp.Diff(row.want, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestBadSettings(t *testing.T) {
	dir := t.TempDir()
	good := writeFile(t, dir, "clouds.yaml", "clouds: {a: {auth: {username: ann}}, b: {}}")
	odd := writeFile(t, dir, "odd.yaml", "clouds: {a: {auth: hunter2}}")
	const url = "http://127.0.0.1:1/v3"
	for message, site := range map[string]backends.Site{
		"set OS_CLOUD or OS_AUTH_URL":    testSite(nil, nil),
		"a cloud or a url, not both":     testSite(nil, spec.Values{"cloud": "a", "url": url}),
		`has no cloud "c"; it has: a,`:   testSite(map[string]string{"OS_CLOUD": "c", "OS_CLIENT_CONFIG_FILE": good}, nil),
		"has no auth.auth_url":           testSite(map[string]string{"OS_CLOUD": "a", "OS_CLIENT_CONFIG_FILE": good}, nil),
		"there is no clouds.yaml":        testSite(map[string]string{"OS_CLOUD": "a", "OS_CLIENT_CONFIG_FILE": good + ".gone"}, nil),
		"must map each cloud's name":     testSite(map[string]string{"OS_CLOUD": "a", "OS_CLIENT_CONFIG_FILE": odd}, nil),
		"has no password":                testSite(map[string]string{"OS_PASSWORD": "hunter2"}, spec.Values{"url": url, "username": "ann"}),
		`"v3oidcpassword" is not`:        testSite(map[string]string{"OS_AUTH_URL": url, "OS_AUTH_TYPE": "v3oidcpassword"}, nil),
		"with no user or password in it": testSite(nil, spec.Values{"url": "http://ann:hunter2@127.0.0.1:1", "username": "ann", "password": "hunter2"}),
	} {
		_, err := Connect(t.Context(), site)
		if wantError(t, err, message); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v shows the password", err)
		}
	}
}

func TestAuthOptions(t *testing.T) {
	for _, row := range []struct {
		config settings
		want   gophercloud.AuthOptions
	}{
		{
			// As in the file that Horizon offers: one domain by name, the other by ID.
			settings{"username": "ann", "password": "p", "user_domain_name": "Staff", "project_name": "web", "project_domain_id": "d"},
			gophercloud.AuthOptions{
				Username: "ann", Password: "p", DomainName: "Staff", AllowReauth: true,
				Scope: &gophercloud.AuthScope{ProjectName: "web", DomainID: "d"},
			},
		},
		{
			settings{"user_id": "u", "username": "ann", "password": "p", "user_domain_name": "Staff", "project_name": "web", "project_id": "1"},
			gophercloud.AuthOptions{UserID: "u", Password: "p", AllowReauth: true, Scope: &gophercloud.AuthScope{ProjectID: "1"}},
		},
		{
			settings{"application_credential_id": "c", "application_credential_secret": "s", "password": "p", "project_name": "web"},
			gophercloud.AuthOptions{ApplicationCredentialID: "c", ApplicationCredentialSecret: "s", DomainID: "default", AllowReauth: true},
		},
		{settings{"token": "t"}, gophercloud.AuthOptions{TokenID: "t", Scope: &gophercloud.AuthScope{}}},
	} {
		got, err := row.config.authOptions()
		if diff := cmp.Diff(row.want, got); diff != "" || err != nil {
			t.Errorf("%v: %v\n%s", row.config, err, diff)
		}
	}
}
