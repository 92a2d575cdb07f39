package opennebula

import "testing"

// oned shows an encrypted attribute only as ciphertext, which changes with the text.
func TestAnEncryptedAttributeIsWrittenAgainForANewVersion(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		store := func(attributes string) string {
			return doc("Datastore", "test-rotated", "type: file, driver: dummy, transferDriver: dummy, attributes: {"+attributes+"}")
		}
		stored := func() string {
			return c.info("datastore", c.id("datastore", "test-rotated")).get("TEMPLATE/RESTIC_PASSWORD")
		}
		c.apply(store(""))
		c.apply(store("RESTIC_PASSWORD: {env: FIRST_SECRET, version: 1}"))
		first := stored()
		c.warnsOfNothing(store("RESTIC_PASSWORD: {env: FIRST_SECRET, version: 1}"))
		if c.apply(store("RESTIC_PASSWORD: {env: SECOND_SECRET, version: 1}")); stored() != first {
			t.Error("it was written with no new version")
		}
		if c.apply(store("RESTIC_PASSWORD: {env: SECOND_SECRET, version: 2}")); stored() == first || stored() == "" {
			t.Error("it was not written for its new version")
		}
	})
}

func TestARotatedPasswordLogsIn(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, c *cloud) {
		c.apply(doc("User", "test-rotated", "password: {env: FIRST_SECRET, version: 1}"))
		c.apply(doc("User", "test-rotated", "password: {env: SECOND_SECRET, version: 2}"))
		for variable, works := range map[string]bool{"FIRST_SECRET": false, "SECOND_SECRET": true} {
			conn, err := connect(map[string]string{"ONE_XMLRPC": c.env["ONE_XMLRPC"], "ONE_AUTH": authFile(t, "test-rotated:"+c.env[variable])}, nil)
			if (err == nil) != works {
				t.Errorf("logging in with %s: %v", variable, err)
			} else if works {
				_ = conn.Close(t.Context())
			}
		}
	})
}
