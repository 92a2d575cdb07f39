package opennebula

import (
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"github.com/invctl/invctl/spec"
)

const (
	lastPort = 65535
	// mostPorts is what one iptables rule takes. A range counts as two.
	mostPorts = 15
)

type portRange struct{ first, last int64 }

// portsOf returns all ports for a rule that names none.
func portsOf(rule spec.Values) (ranges []portRange) {
	if rule.Text("ports") == "" {
		return []portRange{{0, lastPort}}
	}
	for text := range strings.SplitSeq(rule.Text("ports"), ",") {
		bounds := strings.Split(text, ":")
		ranges = append(ranges, portRange{number(bounds[0]), number(bounds[len(bounds)-1])})
	}
	return ranges
}

// checkPorts looks at every rule, as oned does on any write to the group.
func checkPorts(p spec.Proposal) []spec.FieldError {
	var f findings
	for _, rule := range p.Want.Records("rules") {
		switch ports := rule.Text("ports"); {
		case slices.ContainsFunc(portsOf(rule), func(r portRange) bool { return r.last > lastPort || r.first > r.last }):
			f.add("rules", "%s: ports go up to %d, and a range starts with its lower end", ports, lastPort)
		case 1+strings.Count(ports, ",")+strings.Count(ports, ":") > mostPorts:
			f.add("rules", "%s: a rule takes %d ports, and a range counts as two: split the rule", ports, mostPorts)
		}
	}
	return f
}

// warnOfWiderRules catches a rule that was narrowed in the document, and so added beside the old one.
func warnOfWiderRules(p spec.Proposal) []spec.FieldError {
	var f findings
	for _, part := range p.Undeclared("rules") {
		stays := record(part)
		i := slices.IndexFunc(p.Stated.Records("rules"), func(rule spec.Values) bool { return covers(stays, rule, p.Read) })
		if stays.Text("direction") == "inbound" && i >= 0 {
			f.add("rules", "%s is not declared and stays, and it allows all that %s does: list it under absent to remove it, or declare it",
				p.Text("rules", part), p.Text("rules", p.Stated.List("rules")[i]))
		}
	}
	return f
}

// covers reports whether one rule allows all the traffic that another does.
func covers(wide, narrow spec.Values, read func(spec.Ref) spec.Values) bool {
	anyOrSame := func(field string) bool { return wide[field] == nil || wide[field] == narrow[field] }
	if wide["direction"] != narrow["direction"] || wide["protocol"] != "all" && wide["protocol"] != narrow["protocol"] ||
		!anyOrSame("icmpType") || !anyOrSame("icmpv6Type") {
		return false
	}
	allowed := portsOf(wide)
	slices.SortFunc(allowed, func(a, b portRange) int { return int(a.first - b.first) })
	for _, wanted := range portsOf(narrow) {
		for _, r := range allowed {
			if r.first <= wanted.first && wanted.first <= r.last {
				wanted.first = r.last + 1
			}
		}
		if wanted.first <= wanted.last {
			return false
		}
	}
	if wide.Text("ip") == "" && anyOrSame("network") {
		return true
	}
	sources := sourcesOf(narrow, read)
	return len(sources) > 0 && !slices.ContainsFunc(sources, func(source spec.Values) bool {
		return !slices.ContainsFunc(sourcesOf(wide, read), func(outer spec.Values) bool { return within(source, outer) })
	})
}

// sourcesOf returns the runs of addresses that a rule names, each as an ip and a size.
func sourcesOf(rule spec.Values, read func(spec.Ref) spec.Values) []spec.Values {
	if rule.Text("ip") != "" {
		return []spec.Values{rule}
	}
	return read(rule.Ref("network")).Records("addressRanges")
}

func within(inner, outer spec.Values) bool {
	first, _ := netip.ParseAddr(inner.Text("ip"))
	start, _ := netip.ParseAddr(outer.Text("ip"))
	if !first.IsValid() || first.BitLen() != start.BitLen() || first.Less(start) {
		return false
	}
	offset := new(big.Int).SetBytes(first.AsSlice())
	offset.Sub(offset, new(big.Int).SetBytes(start.AsSlice()))
	return offset.Cmp(big.NewInt(outer.Int("size")-inner.Int("size"))) <= 0
}
