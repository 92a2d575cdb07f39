package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/invctl/invctl/cmd/invctl/internal/safe"
	"github.com/invctl/invctl/spec"
)

// shortestSought keeps a very short password from being found in every text that happens to contain it.
const shortestSought = 4

// withoutURLPasswords takes the password out of each site's url. The other secrets are written as references.
func withoutURLPasswords(sites []spec.Site) []spec.Site {
	sites = slices.Clone(sites)
	for i, site := range sites {
		if bare, had := safe.URL(site.Options.Text("url")); had {
			sites[i].Options = maps.Clone(site.Options)
			sites[i].Options["url"] = bare
			warn("the password in the url of site %s is left out. To use this output, give that site password: {env: NAME}, or a variable in its url", site.Name)
		}
	}
	return sites
}

// checkTemplatesForURLPasswords refuses to write out a template's values if one has the password from a site's url.
// Hiding that value would give output that plans the same and then hands a guest the wrong text.
func checkTemplatesForURLPasswords(files *spec.Files) error {
	var written any
	for _, site := range files.Sites {
		password := safe.URLPassword(site.Options.Text("url"))
		if password == "" {
			continue
		}
		if written == nil {
			var err error
			if written, err = asPlainData(files); err != nil {
				return err
			}
		}
		if path := templateThatReads(written, password); path != "" {
			return fmt.Errorf("the template %s is given the password that is in the url of site %s, and render would print it. "+
				"Give the site password: {env: NAME} instead, and pass that to the template under with", path, site.Name)
		}
	}
	return nil
}

func asPlainData(files *spec.Files) (data any, err error) {
	var text bytes.Buffer
	if err := spec.EncodeJSON(&text, files); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(&text)
	decoder.UseNumber()
	err = decoder.Decode(&data)
	return data, err
}

// templateThatReads returns the path of a template that has the password among its values, or "".
func templateThatReads(data any, password string) (path string) {
	walk(data, func(value any) {
		reference, _ := value.(map[string]any)
		if template, ok := reference["template"].(string); ok && path == "" {
			walk(reference["with"], func(given any) {
				if holdsPassword(given, password) {
					path = template
				}
			})
		}
	})
	return path
}

// walk visits a JSON value and all the keys and values inside it.
func walk(data any, visit func(any)) {
	visit(data)
	switch v := data.(type) {
	case []any:
		for _, item := range v {
			walk(item, visit)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			visit(key)
			walk(v[key], visit)
		}
	}
}

func holdsPassword(value any, password string) bool {
	text, _ := value.(string)
	if number, ok := value.(json.Number); ok {
		text = number.String()
	}
	spellings := []string{password}
	if plain, err := url.PathUnescape(password); err == nil {
		spellings = append(spellings, plain)
	}
	return slices.ContainsFunc(spellings, func(s string) bool {
		return text == s || strings.Contains(text, ":"+s+"@") || len(s) >= shortestSought && strings.Contains(text, s)
	})
}
