package txn

import (
	"context"
	"sort"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// View is a partition as a read_committed consumer sees it. It comes from the
// markers in the log, so it does not need .txnindex.
type View struct {
	*Summary
	LogStart int64
	// withheld holds each producer's transactions that did not commit, in order.
	withheld map[int64][]offsetRange
}

type offsetRange struct{ first, last int64 }

// NewView reads the partition's batch headers. reporter gets the damage among them.
func NewView(ctx context.Context, options walk.Options, p *logdir.Partition, reporter finding.Reporter) (*View, error) {
	view := &View{LogStart: p.LogStart(), withheld: map[int64][]offsetRange{}}
	// A producer's aborts with no commit between them make one range.
	extends := map[int64]bool{}
	request := &Request{
		Reporter: reporter, Coordinator: NewCoordinator(options, logdir.Found{Partitions: []*logdir.Partition{p}}, nil),
		Ended: func(_ *logdir.Partition, t *Transaction) error {
			switch ranges := view.withheld[t.ProducerID]; {
			case t.State == Committed:
				delete(extends, t.ProducerID)
			case extends[t.ProducerID]:
				ranges[len(ranges)-1].last = t.LastOffset
			default:
				view.withheld[t.ProducerID], extends[t.ProducerID] = append(ranges, offsetRange{t.FirstOffset, t.LastOffset}), true
			}
			return nil
		},
		Done: func(summary *Summary) error {
			view.Summary = summary
			return summary.ReportUndecided(reporter)
		},
	}
	return view, Scan(ctx, options, []*logdir.Partition{p}, request)
}

// Shows reports whether the consumer gets a batch's records, of those between
// the log start and the last stable offset.
func (v *View) Shows(h *format.Header) bool {
	if h.Control() || !h.Transactional() {
		return !h.Control()
	}
	ranges := v.withheld[h.ProducerID]
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].last >= h.BaseOffset })
	return i == len(ranges) || ranges[i].first > h.BaseOffset
}
