package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestDistPacksEachTargetWithItsVersionAndChecksum(t *testing.T) {
	makefile := must(filepath.Abs("../../Makefile"))
	testscript.Run(t, testscript.Params{Dir: "testdata/make", Setup: func(env *testscript.Env) error {
		env.Setenv("MAKEFILE", makefile)
		return nil
	}})
}
