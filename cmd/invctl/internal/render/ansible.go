package render

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/invctl/invctl/engine"
)

// notForAHost matches what Ansible would read as more than a name, and has no way to quote: a range, a port, a template.
var notForAHost = regexp.MustCompile(`[\[\]{}:]`)

// Ansible prints an inventory file: each VM under all.hosts by its key, and in a group LABEL_VALUE for each of its labels.
func Ansible(w io.Writer, items []engine.Item, warn func(format string, args ...any)) error {
	hosts, groups, named := mapping(), map[string]*yaml.Node{}, map[string]engine.Item{}
	for _, item := range items {
		name := notForAHost.ReplaceAllString(item.Name, "_")
		if other, taken := named[name]; taken {
			return fmt.Errorf("%s on %s and %s on %s would be one host to Ansible: give one another key, or list one site at a time, as in SITE/%s",
				other.Name, other.Site, item.Name, item.Site, item.Kind)
		}
		if named[name] = item; name != item.Name {
			warn("%s is listed as %s, since Ansible reads brackets, braces and colons in a name as more than text", item.Name, name)
		}
		variables := mapping()
		if item.Status != nil && len(item.Status.Addresses) > 0 {
			put(variables, "ansible_host", text(item.Status.Addresses[0]))
		} else {
			warn("%s has no address, so Ansible will look up its name", name)
		}
		put(hosts, name, variables)
		for label, value := range item.Labels {
			group := label + "_" + value
			if groups[group] == nil {
				groups[group] = mapping()
			}
			if members := groups[group].Content; len(members) == 0 || members[len(members)-2].Value != name { // a_b=c is also a=b_c
				put(groups[group], name, mapping())
			}
		}
	}
	all, children := put(mapping(), "hosts", hosts), mapping()
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		put(children, group, put(mapping(), "hosts", groups[group]))
	}
	if len(groups) > 0 {
		put(all, "children", children)
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(put(mapping(), "all", all)); err != nil {
		return err
	}
	return encoder.Close()
}

func mapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

func put(into *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	into.Content = append(into.Content, text(key), value)
	return into
}

// surelyText matches what no version of YAML reads as a number, a date, a boolean or null.
var surelyText, yamlWord = regexp.MustCompile(`^[a-zA-Z][\w.-]*$|^\d+(\.\d+){3}$`), regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)

func text(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if !surelyText.MatchString(value) || yamlWord.MatchString(value) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
