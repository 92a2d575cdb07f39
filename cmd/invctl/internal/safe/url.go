package safe

import (
	"regexp"
	"strings"
)

var urlScheme = regexp.MustCompile(`(?i)^\s*(http|ws)s?://`)

// URL returns an endpoint without the password in it, and whether it had one. The user's name stays.
// The credentials reach up to the last @, whatever characters they have.
func URL(endpoint string) (string, bool) {
	start, end := len(urlScheme.FindString(endpoint)), strings.LastIndexByte(endpoint, '@')
	if end < 0 {
		return endpoint, false
	}
	user, _, had := strings.Cut(endpoint[start:end], ":")
	return endpoint[:start] + user + endpoint[end:], had
}
