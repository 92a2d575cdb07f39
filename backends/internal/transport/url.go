package transport

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var startsWithScheme = regexp.MustCompile(`^\w+://`)

// ParseURL splits an endpoint into an address that is safe to print and the credentials in it, which may be nil.
// The scheme is https, http or one of otherSchemes. Text without one gets defaultScheme, or is refused if that is empty.
// No error repeats any of the text.
//
// All that comes before the last @ counts as credentials. url.Parse alone would read ops:123/abc@vcenter
// as the host "ops", the port 123 and a path, and every message about that address would show the password.
func ParseURL(text, defaultScheme string, otherSchemes ...string) (*url.URL, *url.Userinfo, error) {
	text = strings.TrimSpace(text)
	scheme, rest := defaultScheme, text
	if startsWithScheme.MatchString(text) {
		scheme, rest, _ = strings.Cut(text, "://")
	}
	if known := append([]string{"https", "http"}, otherSchemes...); !slices.Contains(known, strings.ToLower(scheme)) {
		return nil, nil, errors.New("it must start with " + strings.Join(known, ":// or ") + "://")
	}
	at := strings.LastIndexByte(rest, '@')
	address, err := url.Parse(scheme + "://" + rest[at+1:])
	if err != nil || address.Hostname() == "" {
		return nil, nil, errors.New("its host, port or path is malformed")
	}
	if at < 0 {
		return address, nil, nil
	}
	// Guessing that the @ ends a password could send it to a host that was meant as part of a path.
	whole, err := url.Parse(scheme + "://" + rest)
	if err != nil || strings.ContainsAny(rest[:at], "/?#") {
		return nil, nil, errors.New("a special character in its password, or an @ in its path, is not percent-encoded")
	}
	return address, whole.User, nil
}
