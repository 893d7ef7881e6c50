// Package dirtest gives the tests of the packages above logdir a partition to work on.
package dirtest

import (
	"path/filepath"
	"testing"

	"kseg/internal/dev/logtest"
	"kseg/internal/finding"
	"kseg/internal/input"
	"kseg/internal/logdir"
)

// Partition writes a partition with a segment for each list of batches, and finds it as a command would.
func Partition(t *testing.T, segments ...[]logtest.Batch) *logdir.Partition {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "t-0")
	for _, batches := range segments {
		base, _ := batches[0].Offsets()
		if err := logtest.WriteBatches(dir, base, batches...); err != nil {
			t.Fatal(err)
		}
	}
	found := input.Resolve(logdir.LocalFiles(t.Context()), dir)
	if len(found.Partitions) != 1 {
		t.Fatal(found.Failures)
	}
	return found.Partitions[0]
}

// Quiet is a finding.Reporter that fails the test if it is told anything.
type Quiet struct{ *testing.T }

// Finding fails the test.
func (q Quiet) Finding(f finding.Finding) error {
	q.Errorf("%s: %s", f.Code, f.Message)
	return nil
}

// Failure fails the test.
func (q Quiet) Failure(err error) { q.Error(err) }
