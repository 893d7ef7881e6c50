package metadata

import (
	"context"
	"slices"

	"kseg/internal/cluster"
	"kseg/internal/walk"
)

// Hints is the latest image, for an answer that can do without one. It is empty
// if there is no metadata log that can be read whole.
func Hints(ctx context.Context, options walk.Options, cluster *cluster.Cluster) (*Image, error) {
	options.Progress = nil
	if state, err := Read(ctx, options, cluster, Request{}); err == nil && state != nil && !state.Hole {
		return state.Image, nil
	}
	return NewImage(), ctx.Err()
}

// OutOfSync reports whether a partition has gone on without a node's replica.
func (m *Image) OutOfSync(topic string, number, node int32) bool {
	p := m.Partition(topic, number)
	return p != nil && node >= 0 && !p.Offline() && !slices.Contains(p.ISR, node)
}
