package logdir

import (
	"iter"
	"path/filepath"
	"slices"
	"sync"

	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// Pending reports whether only the name of the partition is known. A bucket can
// have more objects than memory has room for, so Load takes one partition at a time.
func (p *Partition) Pending() bool { return p.Bucket != nil && p.Bucket.Plan == nil }

func (r *resolver) pendingAt(dir string, entries []store.Entry) *Partition {
	absolute := store.Absolute(dir)
	owner, _ := tiered.ParseOwner(filepath.Base(store.Parent(absolute)), filepath.Base(absolute))
	bucket := &Bucket{Owner: owner, Dirs: []string{dir}, resolver: r, files: r.files, entries: entries}
	return &Partition{Files: r.files, Dir: dir, Topic: owner.Topic, Number: owner.Partition, Bucket: bucket}
}

func (r *resolver) addPending(dir string, entries []store.Entry) {
	if r.keptListing {
		entries = nil
	}
	r.keptListing = r.keptListing || entries != nil
	r.add(r.pendingAt(dir, entries))
}

// InTurn gives each run of ordinary partitions, and each pending one loaded, which
// it says. It loads one ahead, to hide the wait for a listing.
func InTurn(partitions []*Partition) iter.Seq2[Found, bool] {
	return func(yield func(Found, bool) bool) {
		var loading sync.WaitGroup
		defer loading.Wait()
		var ahead *Found
		for rest := partitions; len(rest) > 0; {
			n := slices.IndexFunc(rest, (*Partition).Pending)
			if n < 0 {
				n = len(rest)
			}
			found := Found{Partitions: rest[:n]}
			if loading.Wait(); n == 0 && ahead == nil {
				found = rest[0].Load()
			} else if n == 0 {
				found = *ahead
			}
			if rest, ahead = rest[max(1, n):], nil; len(rest) > 0 {
				next, result := rest[0], new(Found)
				ahead = result
				loading.Go(func() { *result = next.Load() })
			}
			if !yield(found, n == 0) {
				return
			}
		}
	}
}

// Loaded is what was found, with no partition Pending.
func (f Found) Loaded() Found {
	all := f.Partitions
	f.Partitions, f.Failures = nil, slices.Clone(f.Failures)
	for _, p := range all {
		loaded := p.Load().Readable()
		f.Partitions, f.Failures = append(f.Partitions, loaded.Partitions...), append(f.Failures, loaded.Failures...)
		f.LogDirs = append(f.LogDirs, loaded.LogDirs...)
	}
	return f
}

// Readable makes one failure of each bucket in which every log is refused.
func (f Found) Readable() Found {
	all := f.Partitions
	f.Partitions = make([]*Partition, 0, len(all))
	for _, p := range all {
		if err := p.Refusal(); err != nil {
			if f.Failures, p = append(f.Failures, err), p.Bucket.Local; p == nil {
				continue
			}
		}
		f.Partitions = append(f.Partitions, p)
	}
	return f
}

// Refusal is why none of a partition's uploads can be read, though they may be sound.
func (p *Partition) Refusal() error {
	b := p.Bucket
	if b == nil || p.Pending() || len(b.Plan.Chosen) == 0 || slices.ContainsFunc(b.Plan.Chosen, func(u *tiered.Upload) bool { return u.Refusal == nil }) {
		return nil
	}
	if p.Given != nil {
		return InputError(p.Given.Path, b.Plan.Chosen[0].Refusal)
	}
	return InputError(b.Dirs[0], b.Plan.Chosen[0].Refusal)
}

// Load gives the partition with its segments, and leaves p as it is. A folder
// that was only named like a bucket's gives whatever it holds.
func (p *Partition) Load() Found {
	if !p.Pending() {
		return Found{Partitions: []*Partition{p}}
	}
	b, r := new(*p.Bucket), p.Bucket.resolver
	for i, dir := range b.Dirs {
		contents, err := newListing(b.entries), error(nil)
		if i > 0 || b.entries == nil {
			contents, err = b.files.list(dir)
		}
		if err != nil {
			return Found{Failures: []error{InputError(dir, err)}}
		}
		if b.Local == nil && !r.inBucket && !tiered.HoldsUploads(contents.files) {
			other := b.files.newResolver(r.scope, r.cache)
			other.visited = map[string]bool{}
			other.descend(dir, store.RealPath(dir), contents)
			return other.Loaded()
		}
		uploads, others := tiered.Group(dir, contents.entries)
		b.Uploads, b.Others = append(b.Uploads, uploads...), append(b.Others, others...)
	}
	loaded, err := b.load()
	switch {
	case err != nil:
		return Found{Failures: []error{b.failure(err)}}
	case !r.scope.Pick.keeps(loaded.Topic, loaded.Number) && !r.inBucket:
		return Found{}
	}
	return Found{Partitions: []*Partition{loaded}}
}
