package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/invctl/invctl"

// TestExportedAPI keeps the names that other programs can use from changing by accident.
func TestExportedAPI(t *testing.T) {
	list := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", module+"/...")
	list.Stderr = os.Stderr
	archives := map[string]string{}
	for line := range strings.Lines(string(must(list.Output()))) {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
		if len(fields) == 3 && fields[1] != "main" && !slices.Contains(strings.Split(fields[0], "/"), "internal") {
			archives[fields[0]] = fields[2]
		}
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(archives[path]) })
	var lines []string
	for path := range archives {
		scope := must(packages.Import(path)).Scope()
		for _, name := range scope.Names() {
			if token.IsExported(name) {
				lines = append(lines, apiLines(strings.TrimPrefix(path, module+"/")+"."+name, scope.Lookup(name))...)
			}
		}
	}
	slices.Sort(lines)
	expectFile(t, "testdata/api.txt", strings.Join(lines, "\n")+"\n")
}

func typeText(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }

// apiLines describes an object and, for a type or an alias of one, its fields and methods.
func apiLines(name string, object types.Object) []string {
	if constant, ok := object.(*types.Const); ok {
		return []string{fmt.Sprintf("%s %s = %s", name, typeText(object.Type()), constant.Val())}
	}
	if _, ok := object.(*types.TypeName); !ok {
		return []string{name + " " + typeText(object.Type())}
	}
	named := types.Unalias(object.Type())
	shape, receiver := typeText(named.Underlying()), types.Type(types.NewPointer(named))
	var members []types.Object
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		shape = "struct"
		for field := range underlying.Fields() {
			members = append(members, field)
		}
	case *types.Interface:
		shape, receiver = "interface", named
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		members = append(members, method.Obj())
	}
	lines := []string{name + " type " + shape}
	for _, member := range members {
		if member.Exported() {
			lines = append(lines, name+"."+member.Name()+" "+typeText(member.Type()))
		}
	}
	return lines
}
