package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// cloudSettings reads one entry of clouds.yaml, over its profile and under its entry in secure.yaml.
// Gophercloud's own reader would consult the process's environment in place of the site's.
func cloudSettings(name string, getenv func(string) string) (settings, error) {
	paths := configPaths("clouds", getenv("OS_CLIENT_CONFIG_FILE"), getenv)
	clouds, path, err := readClouds(paths, "clouds")
	if err != nil {
		return nil, err
	}
	if path == "" {
		return nil, fmt.Errorf("there is no clouds.yaml to find the cloud %q in: looked for %s", name, strings.Join(paths, ", "))
	}
	cloud, found := clouds[name]
	if !found {
		return nil, fmt.Errorf("%s has no cloud %q; it has: %s", path, name, strings.Join(slices.Sorted(maps.Keys(clouds)), ", "))
	}

	// Only the secure.yaml beside it: one from elsewhere holds the passwords of other endpoints.
	secure, _, err := readClouds([]string{cmp.Or(getenv("OS_CLIENT_SECURE_FILE"), filepath.Join(filepath.Dir(path), "secure.yaml"))}, "clouds")
	if err != nil {
		return nil, err
	}
	config := settings{}
	if profile := cmp.Or(cloud["profile"], cloud["cloud"]); profile != "" {
		beside := filepath.Join(filepath.Dir(path), "clouds-public.yaml")
		profiles, _, err := readClouds(append([]string{beside}, configPaths("clouds-public", "", getenv)...), "public-clouds")
		if err != nil {
			return nil, err
		}
		maps.Copy(config, profiles[profile])
	}
	maps.Copy(config, cloud)
	maps.Copy(config, secure[name])
	for _, key := range []string{"cacert", "cert", "key"} {
		if rest, found := strings.CutPrefix(config[key], "~/"); found {
			config[key] = filepath.Join(homeDir(getenv), rest)
		}
	}
	if config["auth_url"] == "" {
		return nil, fmt.Errorf("the cloud %q in %s has no auth.auth_url", name, path)
	}
	return config, nil
}

func homeDir(getenv func(string) string) string { return cmp.Or(getenv("HOME"), getenv("USERPROFILE")) }

func configPaths(base, chosen string, getenv func(string) string) []string {
	if chosen != "" {
		return []string{chosen}
	}
	dirs := []string{"."}
	if config := getenv("XDG_CONFIG_HOME"); config != "" {
		dirs = append(dirs, filepath.Join(config, "openstack"))
	}
	if home := homeDir(getenv); home != "" {
		dirs = append(dirs, filepath.Join(home, ".config", "openstack"))
	}
	var paths []string
	for _, dir := range append(dirs, "/etc/openstack") {
		paths = append(paths, filepath.Join(dir, base+".yaml"), filepath.Join(dir, base+".yml"))
	}
	return paths
}

// readClouds reads a section of the first file that exists, and returns its path too.
func readClouds(paths []string, section string) (map[string]settings, string, error) {
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, "", err
		}
		clouds, err := parseClouds(text, section)
		if _, quotesValues := errors.AsType[*yaml.TypeError](err); quotesValues {
			err = fmt.Errorf("%q must map each cloud's name to its settings, with no key repeated", section)
		}
		if err != nil {
			return nil, "", fmt.Errorf("%s: %w", path, err)
		}
		return clouds, path, nil
	}
	return nil, "", nil
}

func parseClouds(text []byte, section string) (map[string]settings, error) {
	var file map[string]yaml.Node
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	var entries map[string]yaml.Node
	if node, found := file[section]; found {
		if err := node.Decode(&entries); err != nil {
			return nil, err
		}
	}
	clouds := map[string]settings{}
	for name, entry := range entries {
		clouds[name] = settings{}
		if err := clouds[name].addScalars(&entry); err != nil {
			return nil, err
		}
	}
	return clouds, nil
}

// addScalars takes the text of each scalar as it was typed, from a cloud and from its auth.
func (s settings) addScalars(mapping *yaml.Node) error {
	var entries map[string]yaml.Node
	if err := mapping.Decode(&entries); err != nil {
		return err
	}
	for key, node := range entries {
		var text string
		if node.Decode(&text) == nil && text != "" {
			s[key] = text
		}
	}
	if auth, found := entries["auth"]; found {
		var nested map[string]string
		if err := auth.Decode(&nested); err != nil {
			return err
		}
		maps.Copy(s, nested)
	}
	return nil
}
