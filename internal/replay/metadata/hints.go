package metadata

import (
	"cmp"
	"context"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/walk"
)

// Hints gives the latest image, for a command that also works without one. The image
// is empty unless the metadata log is complete. A file that cannot be read is an error.
func Hints(ctx context.Context, options walk.Options, disks *cluster.Cluster) (*Image, error) {
	options.Progress = nil
	var failure firstFailure
	state, err := Read(ctx, options, disks, Request{Reporter: &failure})
	if err = cmp.Or(err, failure.err); err != nil || state == nil || state.Incomplete {
		return NewImage(), err
	}
	return state.Image, nil
}

type firstFailure struct {
	walk.FailuresOnly
	err error
}

func (f *firstFailure) Failure(err error) { f.err = cmp.Or(f.err, err) }

// OutOfSync reports whether a partition has a leader, and a node is not in its ISR.
func (m *Image) OutOfSync(topic string, number, node int32) bool {
	p := m.Partition(topic, number)
	return p != nil && node >= 0 && !p.Offline() && !slices.Contains(p.ISR, node)
}
