package main

import (
	"go/build"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// mayImport is the table in docs/architecture.md. A directory stands for the packages
// below it too, and these may import each other. It may import what it lists, and
// all that those may.
var mayImport = map[string]string{
	"format":               "",
	"decode":               "index internal/crcjoin",
	"internal/crcjoin":     "",
	"index":                "format",
	"internal/match":       "",
	"internal/row":         "",
	"internal/where":       "internal/match internal/row",
	"internal/finding":     "internal/kafka",
	"internal/sparse":      "",
	"internal/plan":        "internal/sparse",
	"internal/apply":       "internal/plan",
	"internal/kafka":       "",
	"internal/epoch":       "",
	"internal/sidefile":    "internal/kafka internal/epoch",
	"internal/store":       "decode index internal/finding internal/sidefile internal/plan",
	"internal/logdir":      "internal/store",
	"internal/cluster":     "internal/logdir",
	"internal/input":       "internal/cluster",
	"internal/walk":        "internal/logdir",
	"internal/locate":      "internal/display",
	"internal/display":     "internal/value internal/replay",
	"internal/replay":      "internal/walk internal/cluster",
	"internal/value":       "internal/walk internal/input internal/row",
	"internal/broker":      "internal/replay",
	"internal/query":       "internal/locate internal/replay internal/value internal/where internal/fingerprint",
	"internal/explain":     "internal/locate",
	"internal/diff":        "internal/locate",
	"internal/stats":       "internal/broker internal/query",
	"internal/verify":      "internal/broker internal/input internal/agree",
	"internal/rebuild":     "internal/verify",
	"internal/union":       "internal/walk internal/input",
	"internal/salvage":     "internal/rebuild internal/union",
	"internal/recovery":    "internal/inventory internal/union",
	"internal/repair":      "internal/rebuild internal/recovery internal/judge",
	"internal/fingerprint": "",
	"internal/agree":       "internal/broker",
	"internal/inventory":   "internal/verify internal/row",
	"internal/judge":       "internal/inventory",
	"output":               "internal/query internal/explain internal/diff internal/stats internal/salvage internal/repair internal/judge",
	"cmd":                  "output internal/apply",
	".":                    "cmd",
	"internal/dev":         "cmd",
}

func layerOf(pkg string) string {
	for layer := pkg; layer != "." || pkg == "."; layer = path.Dir(layer) {
		if _, listed := mayImport[layer]; listed {
			return layer
		}
	}
	return ""
}

func reaches(from, to string) bool {
	return from == to || slices.ContainsFunc(strings.Fields(mayImport[from]), func(next string) bool { return reaches(next, to) })
}

func TestEachPackageImportsOnlyWhatItMay(t *testing.T) {
	seen := 0
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if entry.Name() == "testdata" || entry.Name() == ".git" {
			return fs.SkipDir
		}
		// A directory with no Go files is no package, and has no name.
		pkg, _ := build.ImportDir(dir, build.ImportComment)
		if pkg.Name == "" {
			return nil
		}
		seen++
		layer := layerOf(filepath.ToSlash(dir))
		if layer == "" || pkg.Doc == "" {
			t.Errorf("%s has no place in the layers, or no doc comment", dir)
		}
		for _, imported := range pkg.Imports {
			if own, isOwn := strings.CutPrefix(imported, "kseg/"); isOwn && !reaches(layer, layerOf(own)) {
				t.Errorf("%s may not import %s", dir, own)
			}
		}
		return nil
	})
	if err != nil || seen < len(mayImport) {
		t.Errorf("saw %d packages, and %v", seen, err)
	}
}
