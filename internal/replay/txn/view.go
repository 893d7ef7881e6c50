package txn

import (
	"context"
	"sort"

	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/logdir"
	"kseg/internal/walk"
)

// CommittedView is a partition as a read_committed consumer sees it. It comes from the
// markers in the log, so it does not need .txnindex.
type CommittedView struct {
	*Summary
	LogStart int64
	// notCommitted holds each producer's transactions that did not commit, in order.
	notCommitted map[int64][]offsetRange
}

// offsetRange includes both first and last.
type offsetRange struct{ first, last int64 }

// NewCommittedView reads the partition's batch headers. reporter gets the damage among them.
func NewCommittedView(ctx context.Context, options walk.Options, p *logdir.Partition, reporter finding.Reporter) (*CommittedView, error) {
	view := &CommittedView{LogStart: p.LogStart(), notCommitted: map[int64][]offsetRange{}}
	// A producer's aborts with no commit between them make one range.
	extends := map[int64]bool{}
	request := &Request{
		Reporter: reporter, Coordinator: NewCoordinator(options, logdir.Found{Partitions: []*logdir.Partition{p}}, nil),
		OnEnded: func(_ *logdir.Partition, t *Transaction) error {
			switch ranges := view.notCommitted[t.ProducerID]; {
			case t.State == Committed:
				delete(extends, t.ProducerID)
			case extends[t.ProducerID]:
				ranges[len(ranges)-1].last = t.LastOffset
			default:
				view.notCommitted[t.ProducerID], extends[t.ProducerID] = append(ranges, offsetRange{t.FirstOffset, t.LastOffset}), true
			}
			return nil
		},
		OnSummary: func(summary *Summary) error {
			view.Summary = summary
			return summary.ReportUndecided(reporter)
		},
	}
	return view, Scan(ctx, options, []*logdir.Partition{p}, request)
}

// IsVisible reports whether the consumer gets the records of a batch that lies between the log start offset and the
// last stable offset.
func (v *CommittedView) IsVisible(h *format.Header) bool {
	if h.Control() || !h.Transactional() {
		return !h.Control()
	}
	ranges := v.notCommitted[h.ProducerID]
	i := sort.Search(len(ranges), func(i int) bool { return ranges[i].last >= h.BaseOffset })
	return i == len(ranges) || ranges[i].first > h.BaseOffset
}
