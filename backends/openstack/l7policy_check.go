package openstack

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/invctl/invctl/spec"
)

func checkPolicies(v *review) {
	if !v.Changes("l7Policies") {
		return
	}
	if manager := v.Live.Text("l7Manager"); manager != "" {
		v.report("l7Policies", "one of them is managed by %s: leave this field out", manager)
	}
	for i, policy := range v.Want.Records("l7Policies") {
		faults := []error{checkAction(v, policy)}
		for _, rule := range policy.Records("rules") {
			faults = append(faults, checkL7Rule(rule))
		}
		for _, err := range faults {
			if err != nil {
				v.report("l7Policies", "in policy %d, %v", i+1, err)
			}
		}
	}
}

func checkAction(v *review, policy spec.Values) error {
	action, protocol, target := policy.Text("action"), v.Want.Text("protocol"), policy.Text("url")
	redirects, its := action == "redirect_to_url" || action == "redirect_prefix", v.Read(policy.Ref("pool")).Text("protocol")
	address, err := url.Parse(target)
	switch {
	case protocol == "prometheus":
		return errors.New("a prometheus listener takes no policy")
	case (action == "redirect_to_pool") != (policy["pool"] != nil):
		return errors.New("a pool and the action redirect_to_pool need each other")
	case redirects != (target != ""):
		return errors.New("a url and the action redirect_to_url or redirect_prefix need each other")
	case redirects && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" || strings.ContainsFunc(target, unicode.IsSpace)):
		return errors.New("the url must start with http:// or https://, and have no spaces")
	case policy["code"] != nil && (!redirects || !slices.Contains([]int64{301, 303, 307, 308}, policy.Int("code"))):
		return errors.New("a code goes with a url, and is 301, 302, 303, 307 or 308")
	case its != "" && !slices.Contains(poolProtocols[protocol], its):
		return fmt.Errorf("the pool %s speaks %s, and a listener for %s needs %s", v.nameOf(policy.Ref("pool")), its, protocol, strings.Join(poolProtocols[protocol], " or "))
	}
	return nil
}

var (
	headerName  = regexp.MustCompile("^[a-zA-Z0-9!#$%&'*+,.^_`|~-]+$")
	headerValue = regexp.MustCompile(`^([!-~]+|"[\t -~]*")$`)
	dnField     = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9-]*$`)
	digits      = regexp.MustCompile(`^[0-9]+$`)
)

func checkL7Rule(rule spec.Values) error {
	by, compare, key, value := rule.Text("type"), rule.Text("compare"), rule.Text("key"), rule.Text("value")
	isFact := by == "ssl_conn_has_cert" || by == "ssl_verify_result"
	switch {
	case slices.Contains([]string{"header", "cookie", "ssl_dn_field"}, by) && !headerName.MatchString(key):
		return fmt.Errorf("a %s rule needs a key, with no spaces or separators", by)
	case by == "ssl_dn_field" && !dnField.MatchString(key):
		return errors.New("the key of an ssl_dn_field rule is a letter and then letters, digits and dashes, such as CN")
	case isFact && (key != "" || compare != "equal_to"):
		return fmt.Errorf("a %s rule takes equal_to, and no key", by)
	case by == "ssl_conn_has_cert" && !strings.EqualFold(value, "true"), by == "ssl_verify_result" && !digits.MatchString(value):
		return errors.New("the value of ssl_conn_has_cert is true, and that of ssl_verify_result is a number")
	case by == "file_type" && compare != "equal_to" && compare != "regex":
		return errors.New("a file_type rule takes equal_to or regex")
	case compare == "regex":
		return checkRegex(value)
	case by == "ssl_dn_field":
	case !headerValue.MatchString(value), by == "cookie" && strings.ContainsAny(value, `"; \`):
		return fmt.Errorf("the value %q has characters that Octavia does not take in a %s rule", value, by)
	}
	return nil
}

// regexFaults are those that Python and HAProxy share with Go. They take more than Go does, such as lookaheads.
var regexFaults = []syntax.ErrorCode{
	syntax.ErrMissingBracket, syntax.ErrMissingParen, syntax.ErrUnexpectedParen, syntax.ErrMissingRepeatArgument, syntax.ErrTrailingBackslash,
}

func checkRegex(value string) error {
	if strings.ContainsFunc(value, unicode.IsControl) {
		return fmt.Errorf("the regular expression %q has a control character", value)
	}
	var fault *syntax.Error
	if _, err := syntax.Parse(value, syntax.Perl); errors.As(err, &fault) && slices.Contains(regexFaults, fault.Code) {
		return fmt.Errorf("%q is not a regular expression: %s", value, fault.Code)
	}
	return nil
}
