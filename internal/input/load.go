package input

import (
	"iter"
	"slices"
	"sync"

	"kseg/internal/logdir"
	"kseg/internal/store"
	"kseg/internal/store/tiered"
)

// LoadEach yields the sources in order. A source with a Bucket comes alone and loaded, with true. Consecutive sources
// without one come together, with false. It loads the next source in the background, to hide the wait for a listing.
func LoadEach(sources []Source) iter.Seq2[logdir.Found, bool] {
	return func(yield func(logdir.Found, bool) bool) {
		var loading sync.WaitGroup
		defer loading.Wait()
		var ahead *logdir.Found
		for rest := sources; len(rest) > 0; {
			var found logdir.Found
			for ; len(rest) > 0 && rest[0].Bucket == nil; rest = rest[1:] {
				found.Partitions = append(found.Partitions, rest[0].Partition)
			}
			loaded := len(found.Partitions) == 0
			if loading.Wait(); loaded && ahead == nil {
				found, rest = rest[0].Load(), rest[1:]
			} else if loaded {
				found, rest = *ahead, rest[1:]
			}
			if ahead = nil; len(rest) > 0 {
				next, result := rest[0], new(logdir.Found)
				ahead = result
				loading.Go(func() { *result = next.Load() })
			}
			if !yield(found, loaded) {
				return
			}
		}
	}
}

// Load gives what was found, with the remote segments of every partition.
func (r Result) Load() logdir.Found {
	all := r.Found
	all.Partitions, all.Failures = nil, slices.Clone(r.Failures)
	for _, s := range r.Sources {
		loaded := WithoutUnsupported(s.Load())
		all.Partitions, all.Failures = append(all.Partitions, loaded.Partitions...), append(all.Failures, loaded.Failures...)
		all.LogDirs = append(all.LogDirs, loaded.LogDirs...)
	}
	return all
}

// WithoutUnsupported makes one failure of each partition whose remote segments are all in a format that kseg cannot read.
func WithoutUnsupported(found logdir.Found) logdir.Found {
	all := found.Partitions
	found.Partitions = make([]*logdir.Partition, 0, len(all))
	for _, p := range all {
		if err := UnsupportedError(p); err != nil {
			if found.Failures, p = append(found.Failures, err), BucketOf(p).Local; p == nil {
				continue
			}
		}
		found.Partitions = append(found.Partitions, p)
	}
	return found
}

// UnsupportedError is why none of a partition's remote segments can be read, though they may be valid.
func UnsupportedError(p *logdir.Partition) error {
	b := BucketOf(p)
	if b == nil || len(b.Plan.Chosen) == 0 || slices.ContainsFunc(b.Plan.Chosen, func(rs *tiered.RemoteSegment) bool { return rs.Unsupported == nil }) {
		return nil
	}
	if p.RequestedFile != nil {
		return logdir.InputError(p.RequestedFile.Path, b.Plan.Chosen[0].Unsupported)
	}
	return logdir.InputError(b.Dirs[0], b.Plan.Chosen[0].Unsupported)
}

// Load gives the partition with its remote segments. A directory that was only
// named like a bucket's gives whatever it holds.
func (s Source) Load() logdir.Found {
	if s.Bucket == nil {
		return logdir.Found{Partitions: []*logdir.Partition{s.Partition}}
	}
	b, r := new(*s.Bucket), s.Bucket.resolver
	for i, dir := range b.Dirs {
		contents, err := logdir.NewListing(b.entries), error(nil)
		if i > 0 || b.entries == nil {
			contents, err = b.resolver.files.List(dir)
		}
		if err != nil {
			return logdir.Found{Failures: []error{logdir.InputError(dir, err)}}
		}
		if b.Local == nil && !r.inBucket && !tiered.HoldsRemoteSegments(contents.Files) {
			other := newResolver(r.files, r.options, r.cache)
			other.descend(dir, store.RealPath(dir), contents)
			return other.Load()
		}
		remoteSegments, others := tiered.GroupObjects(dir, contents.Entries)
		b.Segments, b.OtherObjects = append(b.Segments, remoteSegments...), append(b.OtherObjects, others...)
	}
	loaded, err := b.load()
	switch {
	case err != nil:
		return logdir.Found{Failures: []error{b.inputError(err)}}
	case !r.options.Filter.keeps(loaded.Topic, loaded.Number) && !r.inBucket:
		return logdir.Found{}
	}
	return logdir.Found{Partitions: []*logdir.Partition{loaded}}
}
