package safe

import (
	"regexp"
	"strings"
)

var urlScheme = regexp.MustCompile(`(?i)^\s*(http|ws)s?://`)

// URL returns an endpoint without the password in it, and whether it had one. The user's name stays.
// The credentials reach up to the last @, whatever characters they have.
func URL(endpoint string) (string, bool) {
	bare, _, had := cutPassword(endpoint)
	return bare, had
}

// URLPassword returns the password that URL takes out, as it is written.
func URLPassword(endpoint string) string {
	_, password, _ := cutPassword(endpoint)
	return password
}

func cutPassword(endpoint string) (bare, password string, had bool) {
	start, end := len(urlScheme.FindString(endpoint)), strings.LastIndexByte(endpoint, '@')
	if end < 0 {
		return endpoint, "", false
	}
	user, password, had := strings.Cut(endpoint[start:end], ":")
	return endpoint[:start] + user + endpoint[end:], password, had
}
