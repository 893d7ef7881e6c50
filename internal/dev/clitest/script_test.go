package clitest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestScripts runs testdata/script: each file is command lines and their output.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: func(env *testscript.Env) error {
		for link, target := range map[string]string{"corpus": corpus, "data": filepath.Join(corpus, "kafka-4.3"), "damaged": damaged} {
			if err := os.Symlink(target, filepath.Join(env.WorkDir, link)); err != nil {
				return err
			}
		}
		return nil
	}})
}
