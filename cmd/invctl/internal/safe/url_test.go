package safe

import "testing"

func TestURL(t *testing.T) {
	for endpoint, want := range map[string]string{
		"vc:443":                        "vc:443",
		"https://ops@vc:443/sdk":        "https://ops@vc:443/sdk",
		"HTTPS://ops@local:p@s:s@vc:44": "HTTPS://ops@local@vc:44",
		"ops:123/a?b#c@vc":              "ops@vc",
		"ops://a@vc":                    "ops@vc",
	} {
		if got, had := URL(endpoint); got != want || had != (endpoint != want) {
			t.Errorf("%s: got %s, %t; want %s", endpoint, got, had, want)
		}
	}
}
