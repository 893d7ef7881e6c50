package main

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers is the table in docs/architecture.md. A package imports only those before it.
var layers = []string{
	"format", "decode/codec", "decode/schema", "decode", "index", "internal/finding", "internal/logdir", "internal/walk",
	"internal/txn", "internal/locate", "internal/query", "internal/verify", "internal/explain", "internal/stats", "internal/diff",
	"internal/salvage", "output", "cmd/dumplog", "cmd", ".",
	"internal/logtest", "internal/clitest", "internal/bench/floor", "internal/bench", "internal/release",
}

func TestEachLayerImportsOnlyThoseBeforeIt(t *testing.T) {
	seen := 0
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if entry.Name() == "testdata" || entry.Name() == ".git" {
			return fs.SkipDir
		}
		// A folder with no Go files is no package, and has no name.
		pkg, _ := build.ImportDir(dir, build.ImportComment)
		if pkg.Name == "" {
			return nil
		}
		seen++
		layer := slices.Index(layers, filepath.ToSlash(dir))
		if layer < 0 || pkg.Doc == "" {
			t.Errorf("%s has no place in the layers, or no doc comment", dir)
		}
		for _, path := range pkg.Imports {
			if own, isOwn := strings.CutPrefix(path, "kseg/"); isOwn && slices.Index(layers, own) > layer {
				t.Errorf("%s imports %s, which stands on it", dir, own)
			}
		}
		return nil
	})
	if err != nil || seen < len(layers)-1 {
		t.Errorf("saw %d packages, and %v", seen, err)
	}
}
