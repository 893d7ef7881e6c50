package clitest

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/logtest"
)

func TestFieldsTakesEveryFieldThatARowOfDumpHas(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(corpus, "kafka-4.3", "payments-0")
	paths := map[string]string{"record": dir, "control": dir, "batch": dir}
	for _, kind := range []string{"index", "timeindex", "txnindex", "snapshot"} {
		paths[kind] = logtest.Path(dir, 5, "."+kind)
	}
	for kind, path := range paths {
		args := []string{"dump", path}
		if path == dir {
			args = append(args, "--records", "--batches")
		}
		fields := row{}
		for _, r := range jsonOf(t, 0, kind, args...) {
			maps.Copy(fields, r)
		}
		names := strings.Join(slices.Sorted(maps.Keys(fields)), ",")
		contains(t, names, "nodeId")
		contains(t, kseg("dump", path, "--rows", kind, "--fields", names).String(), "exit 0", names)
	}
}
