package walk

import (
	"context"
	"runtime"
	"sync"

	"kseg/internal/finding"
	"kseg/internal/logdir"
)

// maxWaitingCalls bounds the calls that a disk may be ahead of the output. Then it waits.
const maxWaitingCalls = 1 << 14

// Disk is the partitions on one device, and its share of the cores.
type Disk struct {
	Options    Options
	Partitions []*logdir.Partition

	// calls is nil if this is the only disk. It is closed once err is set.
	calls    chan orderedCall
	stopping <-chan struct{}
	err      error
	// next was taken from calls, and waits for its partition's turn.
	next *orderedCall
}

type orderedCall struct {
	partition *logdir.Partition
	run       func() error
}

// EachDisk calls read for each disk that holds some of the partitions, all at once. Whatever read
// does outside its own disk goes through Disk.InOrder, so the result is that of one walk.
func EachDisk(ctx context.Context, options Options, partitions []*logdir.Partition, read func(context.Context, *Disk) error) error {
	disks, owners := splitByDisk(options, partitions)
	if len(disks) <= 1 {
		return read(ctx, &Disk{Options: options, Partitions: partitions})
	}
	shareJobs(disks, options.Jobs)
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, d := range disks {
		d.calls, d.stopping = make(chan orderedCall, maxWaitingCalls), ctx.Done()
		readers.Go(func() {
			d.err = read(ctx, d)
			close(d.calls)
		})
	}
	for i, p := range partitions {
		if err := owners[i].runCalls(p); err != nil {
			return err
		}
	}
	return nil
}

// splitByDisk makes no more disks than options.Jobs, if that is set. owners has each partition's disk.
func splitByDisk(options Options, partitions []*logdir.Partition) (disks, owners []*Disk) {
	byDir, byDevice := map[*logdir.LogDir]*Disk{}, map[uint64]*Disk{}
	for _, p := range partitions {
		if byDir[p.LogDir] == nil {
			device := p.LogDir.Device()
			switch {
			case byDevice[device] != nil:
			case options.Jobs > 0 && len(disks) == options.Jobs:
				byDevice[device] = disks[len(byDevice)%len(disks)]
			default:
				byDevice[device] = &Disk{Options: options}
				disks = append(disks, byDevice[device])
			}
			byDir[p.LogDir] = byDevice[device]
		}
		d := byDir[p.LogDir]
		d.Partitions, owners = append(d.Partitions, p), append(owners, d)
	}
	return disks, owners
}

// shareJobs divides the cores by the disks' bytes, so that a disk with only the metadata log takes
// none from the others. A limit that the user has set is not exceeded.
func shareJobs(disks []*Disk, limit int) {
	sizes, total := make([]int64, len(disks)), int64(1)
	for i, d := range disks {
		for _, p := range d.Partitions {
			sizes[i] += logdir.TotalSize(p.Segments)
		}
		total += sizes[i]
	}
	shared := runtime.GOMAXPROCS(0)
	if limit > 0 {
		shared = limit - len(disks)
	}
	for i, d := range disks {
		d.Options.Jobs = 1 + int(int64(shared)*sizes[i]/total)
	}
}

// runCalls runs the calls for p as they come, until one is for a later partition.
func (d *Disk) runCalls(p *logdir.Partition) error {
	for ; ; d.next = nil {
		if d.next == nil {
			next, open := <-d.calls
			if !open {
				return d.err
			}
			d.next = &next
		}
		if d.next.partition != p {
			return nil
		}
		if err := d.next.run(); err != nil {
			return err
		}
	}
}

// InOrder calls run after all calls for the partitions before p, one call at a time. p is the partition that is being
// visited. An error from run ends every disk's reading.
func (d *Disk) InOrder(p *logdir.Partition, run func() error) error {
	if d.calls == nil {
		return run()
	}
	select {
	case d.calls <- orderedCall{p, run}:
		return nil
	case <-d.stopping:
		return context.Canceled
	}
}

// Reporter passes what is found in p on to reporter, in order.
func (d *Disk) Reporter(p *logdir.Partition, reporter finding.Reporter) finding.Reporter {
	return &orderedReporter{d, p, reporter}
}

type orderedReporter struct {
	disk      *Disk
	partition *logdir.Partition
	reporter  finding.Reporter
}

func (r *orderedReporter) Finding(f finding.Finding) error {
	return r.disk.InOrder(r.partition, func() error { return r.reporter.Finding(f) })
}

func (r *orderedReporter) Failure(err error) {
	// It fails only when the walk is ending.
	_ = r.disk.InOrder(r.partition, func() error {
		r.reporter.Failure(err)
		return nil
	})
}
