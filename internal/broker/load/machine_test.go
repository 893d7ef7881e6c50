package load

import (
	"os"
	"testing"

	"kseg/internal/cluster"
	"kseg/internal/dev/starts"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
)

func TestAFullDiskStopsTheStartUnlessItIsReadOnly(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := (starts.Case{From: "kafka-4.3"}).Make(testdata, dir); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(dir)
	if err != nil {
		t.Fatal(err)
	}
	broker, local := ownerOf(info)
	if !local {
		t.Skip("files have no owner on this system")
	}
	of := cluster.Nodes(input.Resolve(logdir.LocalFiles(t.Context()), dir).LogDirs)[0]
	for state, want := range map[diskState]finding.Code{
		{}: "no-room", {freeBytes: 1 << 30, noInodes: true}: "no-room", {freeBytes: 1 << 20}: "", {readOnly: true}: "",
	} {
		n, got := (&inputs{ctx: t.Context()}).newNode(of), finding.Code("")
		if n.checkDisk(n.logDirs[0], broker, state); len(n.Blockers) > 0 {
			got = n.Blockers[0].Code
		}
		if got != want || !n.StartsGivenRoom() {
			t.Errorf("%+v: got %+v", state, n.Blockers)
		}
	}
}
