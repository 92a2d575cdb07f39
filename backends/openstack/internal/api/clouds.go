package api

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

// cloud is one entry of clouds.yaml, secure.yaml or clouds-public.yaml.
type cloud struct {
	settings settings
	regions  []region // the first is the default
}

// region is an item of a cloud's regions, with the settings that hold only there.
type region struct {
	name   string
	values settings
}

// cloud reads one entry of clouds.yaml, over its profile and under its entry in secure.yaml, as it holds in a region.
// Gophercloud's own reader would consult the process's environment in place of the site's.
func (s sources) cloud(name, statedRegion string) (settings, error) {
	paths := s.paths("clouds", s.getenv("OS_CLIENT_CONFIG_FILE"))
	clouds, path, err := readSection(paths, "clouds")
	if err != nil {
		return nil, err
	}
	if path == "" {
		return nil, fmt.Errorf("there is no clouds.yaml to find the cloud %q in: looked for %s", name, strings.Join(paths, ", "))
	}
	secure, securePath, err := readSection(s.securePaths(filepath.Dir(path)), "clouds")
	if err != nil {
		return nil, err
	}
	if clouds[name].Kind == 0 && secure[name].Kind == 0 {
		return nil, fmt.Errorf("%s has no cloud %q; it has: %s", path, name, strings.Join(slices.Sorted(maps.Keys(clouds)), ", "))
	}
	entry := cloud{settings: settings{}}
	if err := errors.Join(s.merge(&entry, clouds[name], path), s.merge(&entry, secure[name], securePath)); err != nil {
		return nil, err
	}
	profile, err := s.profile(cmp.Or(entry.settings["profile"], entry.settings["cloud"]), filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if entry.regions == nil && entry.settings["region_name"] == "" {
		entry.regions = profile.regions
	}
	config := profile.settings
	maps.Copy(config, entry.settings)
	if !s.firstRelease {
		applyRegion(config, entry.regions, statedRegion)
	}
	for _, key := range []string{"cacert", "cert", "key"} {
		if rest, found := strings.CutPrefix(config[key], "~/"); found {
			config[key] = filepath.Join(s.home(), rest)
		}
	}
	return config, nil
}

func (s sources) profile(name, dir string) (cloud, error) {
	profile := cloud{settings: settings{}}
	if name == "" {
		return profile, nil
	}
	profiles, path, err := readSection(append(s.inDir(dir, "clouds-public"), s.paths("clouds-public", "")...), "public-clouds")
	if err != nil {
		return profile, err
	}
	return profile, s.merge(&profile, profiles[name], path)
}

// applyRegion settles the region, and adds the values that the cloud's list has for it.
func applyRegion(config settings, regions []region, stated string) {
	first, _, _ := strings.Cut(config["region_name"], ",")
	if len(regions) > 0 {
		first = regions[0].name
	}
	name := cmp.Or(stated, first)
	if i := slices.IndexFunc(regions, func(r region) bool { return r.name == name }); i >= 0 {
		maps.Copy(config, regions[i].values)
	}
	config["region_name"] = name
}

func (s sources) home() string { return cmp.Or(s.getenv("HOME"), s.getenv("USERPROFILE")) }

// securePaths looks only beside clouds.yaml: a secure.yaml from elsewhere holds the passwords of other endpoints.
func (s sources) securePaths(dir string) []string {
	if chosen := s.getenv("OS_CLIENT_SECURE_FILE"); chosen != "" {
		return []string{chosen}
	}
	if s.firstRelease {
		return s.inDir(dir, "secure")[:1]
	}
	return s.inDir(dir, "secure")
}

func (s sources) paths(base, chosen string) []string {
	if chosen != "" {
		return []string{chosen}
	}
	paths := s.inDir(".", base)
	if config := s.getenv("XDG_CONFIG_HOME"); config != "" {
		paths = append(paths, s.inDir(filepath.Join(config, "openstack"), base)...)
	}
	if home := s.home(); home != "" {
		paths = append(paths, s.inDir(filepath.Join(home, ".config", "openstack"), base)...)
	}
	return append(paths, s.inDir("/etc/openstack", base)...)
}

func (s sources) inDir(dir, base string) []string {
	stem := filepath.Join(dir, base)
	if s.firstRelease {
		return []string{stem + ".yaml", stem + ".yml"}
	}
	return []string{stem + ".yaml", stem + ".yml", stem + ".json"}
}

// readSection returns the entries in a section of the first file that exists, and that file's path.
func readSection(paths []string, section string) (map[string]yaml.Node, string, error) {
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, "", err
		}
		var file, entries map[string]yaml.Node
		err = yaml.Unmarshal(text, &file)
		if node, found := file[section]; found && err == nil {
			err = node.Decode(&entries)
		}
		return entries, path, explainYAML(err, path)
	}
	return nil, "", nil
}

func explainYAML(err error, path string) error {
	if _, quotesValues := errors.AsType[*yaml.TypeError](err); quotesValues {
		return fmt.Errorf("%s must map each cloud's name to its settings, with no key repeated", path)
	}
	switch {
	case err == nil:
		return nil
	case strings.HasPrefix(err.Error(), "yaml: line "):
		return fmt.Errorf("%s: %w", path, err)
	default: // the other errors quote the value, which may be a password
		return fmt.Errorf("%s is not valid YAML: put quotes around any value that starts with a sign such as an asterisk", path)
	}
}

// merge lays an entry of the file at path over a cloud.
func (s sources) merge(into *cloud, entry yaml.Node, path string) error {
	if entry.Kind == 0 {
		return nil
	}
	var lists struct {
		Regions    []yaml.Node `yaml:"regions"`
		RegionName yaml.Node   `yaml:"region_name"`
	}
	if err := cmp.Or(s.addScalars(into.settings, &entry), entry.Decode(&lists)); err != nil {
		return explainYAML(err, path)
	}
	if lists.Regions == nil && lists.RegionName.Kind == yaml.SequenceNode {
		if err := lists.RegionName.Decode(&lists.Regions); err != nil {
			return explainYAML(err, path)
		}
	}
	if lists.Regions != nil {
		into.regions = nil
	}
	for _, node := range lists.Regions {
		parsed, err := s.region(&node)
		if err != nil {
			return explainYAML(err, path)
		}
		into.regions = append(into.regions, parsed)
	}
	return nil
}

// region reads `east` or `{name: east, values: {…}}`.
func (s sources) region(node *yaml.Node) (region, error) {
	var item struct {
		Name   string
		Values yaml.Node
	}
	if node.Decode(&item.Name) == nil {
		return region{name: item.Name}, nil
	}
	if err := node.Decode(&item); err != nil || item.Values.Kind == 0 {
		return region{name: item.Name}, err
	}
	values := settings{}
	return region{item.Name, values}, s.addScalars(values, &item.Values)
}

// addScalars takes the text of each scalar as it was typed, from a cloud and then from its auth.
func (s sources) addScalars(into settings, mapping *yaml.Node) error {
	var entries map[string]yaml.Node
	if err := mapping.Decode(&entries); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		var text string
		if node := entries[key]; node.Decode(&text) == nil && text != "" {
			into[s.spell(key)] = text
		}
	}
	if auth, found := entries["auth"]; found {
		return s.addScalars(into, &auth)
	}
	return nil
}

var olderKeys = map[string]string{"auth_token": "token", "auth_plugin": "auth_type"}

// spell gives a key its one spelling.
func (s sources) spell(key string) string {
	if s.firstRelease {
		return key
	}
	key = strings.ReplaceAll(key, "-", "_")
	return cmp.Or(olderKeys[key], key)
}
