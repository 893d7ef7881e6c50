package decode_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// exportedNames lists a package's exported names, with the types of functions and fields.
func exportedNames(t *testing.T, root, pkg string) (names []string) {
	t.Helper()
	add := func(owner string, name *ast.Ident, kind ast.Expr) {
		if name.IsExported() && (owner == "" || ast.IsExported(owner)) {
			names = append(names, strings.TrimSpace(pkg+" "+strings.TrimPrefix(owner+"."+name.Name, ".")+" "+typeOf(kind)))
		}
	}
	paths, _ := filepath.Glob(filepath.Join(root, pkg, "*.go"))
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		owner := ""
		ast.Inspect(file, func(node ast.Node) bool {
			switch n := node.(type) {
			case *ast.FuncDecl:
				if owner = ""; n.Recv != nil {
					owner, _, _ = strings.Cut(strings.TrimPrefix(typeOf(n.Recv.List[0].Type), "*"), "[")
				}
				add(owner, n.Name, n.Type)
			case *ast.ValueSpec:
				for _, name := range n.Names {
					add("", name, nil)
				}
			case *ast.TypeSpec:
				owner = n.Name.Name
				add("", n.Name, nil)
				return true
			case *ast.Field:
				for _, name := range n.Names {
					add(owner, name, n.Type)
				}
			default:
				return true
			}
			return false
		})
	}
	return names
}

// typeOf leaves out the names of parameters and results.
func typeOf(kind ast.Expr) string {
	function, isFunction := kind.(*ast.FuncType)
	switch {
	case kind == nil:
		return ""
	case !isFunction:
		return types.ExprString(kind)
	}
	text := "func"
	for _, list := range []*ast.FieldList{function.Params, function.Results} {
		var kinds []string
		for i := 0; list != nil && i < len(list.List); i++ {
			kinds = append(kinds, slices.Repeat([]string{typeOf(list.List[i].Type)}, max(1, len(list.List[i].Names)))...)
		}
		text += "(" + strings.Join(kinds, ", ") + ")"
	}
	return text
}

func TestReleasedNamesStay(t *testing.T) {
	t.Parallel()
	var names []string
	for _, pkg := range []string{"format", "index", "decode", "decode/codec", "decode/schema"} {
		names = append(names, exportedNames(t, "..", pkg)...)
	}
	for line := range strings.Lines(string(readFile(t, "testdata/released-names.txt"))) {
		if line = strings.TrimSpace(line); !slices.Contains(names, line) {
			t.Errorf("gone or changed: %s", line)
		}
	}
}
