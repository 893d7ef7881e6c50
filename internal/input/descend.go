package input

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"kseg/format"
	"kseg/internal/logdir"
	"kseg/internal/plan"
	"kseg/internal/store"
	"kseg/internal/store/foreign"
	"kseg/internal/store/tiered"
)

// descend adds the partitions in a directory and below it. Real paths keep a loop of
// symbolic links from being followed twice.
func (r *resolver) descend(dir, resolved string, contents logdir.Listing) {
	r.visited[resolved] = true
	switch {
	case r.holdsRemoteSegments(contents):
		r.addBucket(dir, contents.Entries)
		return
	case contents.HoldsSegments() || contents.HoldsMisnamedLogs(resolved):
		p := r.lister.Partition(dir, resolved, contents)
		if r.add(p); p.Topic != "" {
			return
		}
	case r.reportForeign(dir, contents):
		return
	}
	logDir := r.lister.LogDir(dir, resolved)
	if logDir.HasBrokerFiles && r.inBucket {
		return
	}
	r.checkLinks(dir, contents)
	place := len(r.LogDirs)
	if holdsPartitions := r.descendInto(r.subdirsToEnter(dir, resolved, contents, logDir)); logDir.HasBrokerFiles || holdsPartitions {
		logDir.SetListing(contents)
		r.LogDirs = slices.Insert(r.LogDirs, place, logDir)
	}
}

func (r *resolver) holdsRemoteSegments(contents logdir.Listing) bool {
	return tiered.HoldsRemoteSegments(contents.Files) || r.inBucket && contents.HoldsSegments()
}

// reportForeign reports whether dir holds another product's object. The first such object under a path is a failure.
func (r *resolver) reportForeign(dir string, contents logdir.Listing) bool {
	if len(contents.Files) == 0 {
		return false
	}
	elements := lastThreeElements(store.Join(dir, contents.Files[0]))
	for _, name := range contents.Files {
		elements[len(elements)-1] = name
		if err := foreign.CheckName(elements); err != nil {
			if !r.foreignReported {
				r.foreignReported = true
				r.addFailure(store.Join(dir, name), err)
			}
			return true
		}
	}
	return false
}

// subdir is a directory that descend may enter.
type subdir struct {
	// resolved is path with symbolic links followed.
	path, resolved string
	// name gives its place in the order. named says that it is named TOPIC-PARTITION.
	name  format.DirName
	named bool
	// owner is the partition that the directory would hold in a bucket. hasOwner says that its name gives one.
	owner    tiered.Owner
	hasOwner bool
	// inTopic says that it lies in the directory of a topic in a bucket.
	inTopic bool
	// filteredOut says that, by its name, the directory is not one that was asked for.
	filteredOut bool

	// listed says that a listing was tried, and contents and err are the result.
	listed   bool
	contents logdir.Listing
	err      error
}

// subdirsToEnter gives the directories worth entering, in the order of topic and partition.
func (r *resolver) subdirsToEnter(dir, resolved string, contents logdir.Listing, logDir *logdir.LogDir) []subdir {
	var children []subdir
	parent, pick := filepath.Base(resolved), r.options.Filter.forDirs(contents.Dirs)
	for _, entry := range contents.Dirs {
		c := subdir{path: store.Join(dir, entry.Name), resolved: store.Join(resolved, entry.Name)}
		if entry.Link {
			c.resolved = store.RealPath(c.resolved)
		}
		c.name, c.named = format.ParseDirName(entry.Name)
		c.owner, c.hasOwner = tiered.ParseOwner(parent, entry.Name)
		c.inTopic = tiered.IsRandomID(c.owner.TopicID) && !strings.HasSuffix(entry.Name, c.owner.TopicID)
		if entry.Name == "lost+found" || entry.Name == plan.UnfinishedName || entry.Name == logdir.IndexCacheName || !c.named && entry.Name[0] == '.' || r.visited[c.resolved] {
			continue
		}
		if c.name.State != "" || !c.named && logDir.HasBrokerFiles {
			if !c.named && pick.matchesPrefix(entry.Name) || c.named && pick.Matches(c.name.Topic, c.name.Partition) {
				r.SkippedDirs = append(r.SkippedDirs, c.path)
			}
			continue
		}
		var sure bool
		if c.filteredOut, sure = pick.excludesDir(entry.Name, &c); c.filteredOut && (sure || logDir.HasBrokerFiles) {
			r.filteredOut++
			continue
		}
		switch {
		case c.hasOwner:
			c.name.Topic, c.name.Partition = c.owner.Topic, c.owner.Partition
		case !c.named:
			c.name.Topic = entry.Name
		}
		children = append(children, c)
	}
	slices.SortStableFunc(children, func(a, b subdir) int {
		return cmp.Or(falseFirst(a.filteredOut, b.filteredOut), strings.Compare(a.name.Topic, b.name.Topic), cmp.Compare(a.name.Partition, b.name.Partition))
	})
	return children
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// descendInto descends into the children, and reports whether any is a broker's partition.
// Once it knows what the first children hold, it does not list others that are named alike.
func (r *resolver) descendInto(children []subdir) (holdsPartitions bool) {
	holdsRemoteSegments := false
	needsListing := func(c *subdir) bool {
		switch {
		case c.hasOwner && (c.inTopic || holdsRemoteSegments), c.filteredOut && holdsPartitions && store.IsURL(c.path):
			return false
		case r.foreignReported && foreign.IsHashPrefix(c.name.Topic):
			return false
		}
		return true
	}
	const largestWindow = 256
	for size := 1; len(children) > 0; size = min(4*size, largestWindow) {
		// Directories that are filtered out come last, since what the others hold decides whether they are listed.
		n := 1
		for n < min(size, len(children)) && children[n].filteredOut == children[0].filteredOut {
			n++
		}
		window := children[:n]
		r.listAll(window, needsListing)
		for i := range window {
			switch c := &window[i]; {
			case r.visited[c.resolved]:
			case !c.listed && c.filteredOut:
				r.filteredOut++
			case !c.listed && c.hasOwner:
				r.visited[c.resolved] = true
				r.addBucket(c.path, nil)
			case !c.listed:
			case c.err == nil:
				isRemote := r.holdsRemoteSegments(c.contents)
				holdsRemoteSegments, holdsPartitions = holdsRemoteSegments || isRemote && c.hasOwner, holdsPartitions || !isRemote && c.named && c.contents.HoldsSegments()
				r.descend(c.path, c.resolved, c.contents)
			case !logdir.IsAbsent(c.err):
				r.addFailure(c.path, c.err)
			}
		}
		clear(window)
		children = children[n:]
	}
	return holdsPartitions
}

func (r *resolver) listAll(children []subdir, needed func(*subdir) bool) {
	listers := 4
	if store.IsURL(children[0].path) {
		// Listings of a bucket wait for the server, not for a core.
		listers = 32
	}
	var group sync.WaitGroup
	for first := range min(listers, len(children)) {
		group.Go(func() {
			for i := first; i < len(children); i += listers {
				if c := &children[i]; needed(c) {
					c.listed = true
					c.contents, c.err = r.files.List(c.path)
				}
			}
		})
	}
	group.Wait()
}

// checkLinks reports the links that are named like partitions, and whose directories cannot be reached.
func (r *resolver) checkLinks(dir string, contents logdir.Listing) {
	for _, entry := range contents.Entries {
		if !entry.Link || entry.Dir {
			continue
		}
		if name, named := format.ParseDirName(entry.Name); named && r.options.Filter.keeps(name.Topic, name.Partition) {
			if _, err := r.files.List(store.Join(dir, entry.Name)); !errors.Is(err, syscall.ENOTDIR) && err != nil {
				r.addFailure(store.Join(dir, entry.Name), err)
			}
		}
	}
}
