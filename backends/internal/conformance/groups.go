package conformance

import "testing"

// RunSideBySide runs the suite on several platforms at once, such as the projects of one slow cloud. Each has its own
// Cases, and together they must cover the schema, apart from what is untested.
func RunSideBySide(t *testing.T, untested map[string]string, platforms ...Platform) {
	t.Helper()
	whole := platforms[0]
	whole.Cases, whole.Untested = nil, untested
	for _, platform := range platforms {
		whole.Cases = append(whole.Cases, platform.Cases...)
	}
	checkSchema(t, whole)
	t.Run("lock", func(t *testing.T) { checkLock(t, platforms[0]) })
	for _, platform := range platforms {
		t.Run(platform.Cases[0].name(), func(t *testing.T) {
			t.Parallel()
			runCases(t, platform)
		})
	}
}
