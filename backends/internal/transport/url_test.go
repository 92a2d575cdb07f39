package transport

import (
	"strings"
	"testing"
)

func TestParseURL(t *testing.T) {
	for _, test := range []struct{ text, address, user, password, refusal string }{
		{text: "vc.example.com", address: "https://vc.example.com"},
		{text: " http://vc:8080/sdk\n", address: "http://vc:8080/sdk"},
		{text: "[::1]:443/a%40b", address: "https://[::1]:443/a%40b"},
		{text: "ops@vc", address: "https://vc", user: "ops"},
		{text: "ops@vsphere.local:p@ss:1@vc/sdk", address: "https://vc/sdk", user: "ops@vsphere.local", password: "p@ss:1"},
		{text: "wss://ops:1%2F%3F%23%25@xo", address: "wss://xo", user: "ops", password: "1/?#%"},
		{text: "ops:1/a@vc", refusal: "percent-encoded"},
		{text: "ops:1%@vc", refusal: "percent-encoded"},
		{text: "ops:a@b?c@vc", refusal: "percent-encoded"},
		{text: "https://vc/a@b", refusal: "percent-encoded"},
		{text: "ops:secret", refusal: "malformed"},
		{text: "ops:secret@", refusal: "malformed"},
		{text: "ops://a@vc", refusal: "must start with https:// or http:// or wss://"},
		{text: "", refusal: "malformed"},
	} {
		address, user, err := ParseURL(test.text, "https", "wss")
		if err != nil || test.refusal != "" {
			if err == nil || test.refusal == "" || !strings.Contains(err.Error(), test.refusal) {
				t.Errorf("%q: the error is %v, want %q", test.text, err, test.refusal)
			}
			continue
		}
		if password, _ := user.Password(); address.String() != test.address || user.Username() != test.user || password != test.password {
			t.Errorf("%q: got %s and %s, want %+v", test.text, address, user, test)
		}
	}
	if _, _, err := ParseURL("one:2633/RPC2", ""); err == nil {
		t.Error("an address without a scheme was accepted, with no default")
	}
}

// Case 51. Whatever the password, the address is the one after it, or the error is one that does not depend on it.
func FuzzParseURL(f *testing.F) {
	for _, special := range []string{"?", "#", "/", "@", "%", "%2", ":", "://", " ", `\`, "[", "]", "\n", "é", "@a/", "@a:1#"} {
		for _, start := range []string{"", "123", "abc"} {
			f.Add(start + special + "canary")
		}
	}
	_, _, refusal := ParseURL("ops:/@vc", "https")
	f.Fuzz(func(t *testing.T, password string) {
		for _, scheme := range []string{"", "https://"} {
			address, _, err := ParseURL(scheme+"ops@local:"+password+"@vc:8443/sdk", "https")
			if err != nil && err.Error() != refusal.Error() || err == nil && address.String() != "https://vc:8443/sdk" {
				t.Errorf("the password %q gave %v, %v", password, address, err)
			}
		}
	})
}
