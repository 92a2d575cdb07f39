package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestDemo(t *testing.T) {
	params := scriptParams("testdata/demo")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("DEMO", must(filepath.Abs(filepath.Join(repository, "examples/demo/demo.sh"))))
		return setup(env)
	}
	testscript.Run(t, params)
}
