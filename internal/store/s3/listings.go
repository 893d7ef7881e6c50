package s3

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"
)

// maxListedEntries limits the entries of the cached listings, except for the latest listing.
const maxListedEntries = 30_000

// listingCache keeps the latest listings, so that a Stat or an Open costs no request.
type listingCache struct {
	client *client
	// relists lets concurrent look-ups share one new listing of an evicted directory.
	relists singleflight.Group

	mutex sync.Mutex
	// byDir holds nil for a directory whose listing has been evicted.
	byDir map[string][]*object
	// byAge and byName are the directories whose listings are cached, and entries counts what those hold.
	byAge, byName []string
	entries       int
	// probed holds the results of probe by key, with nil for a key that does not exist.
	probed map[string]*object
	// probes counts the keys that were asked for in each directory.
	probes map[string]int
}

func newListingCache(c *client) *listingCache {
	return &listingCache{client: c, byDir: map[string][]*object{}, probed: map[string]*object{}, probes: map[string]int{}}
}

// list always asks the server, and caches the listing of a whole directory.
func (c *listingCache) list(ctx context.Context, parent, prefix string) ([]*object, error) {
	objects, err := c.client.list(ctx, parent, prefix)
	if err == nil && prefix == "" {
		c.add(parent, objects)
	}
	return objects, err
}

func (c *listingCache) add(parent string, objects []*object) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.byDir[parent] != nil {
		c.evict(slices.Index(c.byAge, parent))
	}
	for c.entries+len(objects) > maxListedEntries && len(c.byAge) > 1 {
		c.evict(0)
	}
	if objects == nil {
		objects = []*object{}
	}
	at, _ := slices.BinarySearchFunc(c.byName, parent, compareDirs)
	c.byDir[parent], c.byAge, c.byName = objects, append(c.byAge, parent), slices.Insert(c.byName, at, parent)
	c.entries += len(objects) + 1
}

func (c *listingCache) evict(age int) {
	parent := c.byAge[age]
	at, _ := slices.BinarySearchFunc(c.byName, parent, compareDirs)
	c.entries -= len(c.byDir[parent]) + 1
	c.byDir[parent], c.byAge, c.byName = nil, slices.Delete(c.byAge, age, age+1), slices.Delete(c.byName, at, at+1)
}

// compareDirs puts partitions in the order in which they are read: 2 before 10.
func compareDirs(a, b string) int {
	const number = "0123456789/"
	return cmp.Or(strings.Compare(strings.TrimRight(a, number), strings.TrimRight(b, number)), cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func searchByName(objects []*object, name string) (int, bool) {
	return slices.BinarySearchFunc(objects, name, func(o *object, name string) int { return strings.Compare(o.name, name) })
}

// find describes an object or a directory.
func (c *listingCache) find(ctx context.Context, key string) (*object, error) {
	if key == "" {
		return &object{name: c.client.bucket, dir: true}, nil
	}
	parent, name := path.Split(strings.TrimSuffix(key, "/"))
	o, err := c.lookUp(ctx, parent, cmp.Or(name, "/"))
	if err == nil && (o == nil || !o.dir && strings.HasSuffix(key, "/")) {
		return nil, errNoSuchKey
	}
	return o, err
}

// lookUp finds a name in a directory, from the cache if it can. It returns nil for one that does not exist.
func (c *listingCache) lookUp(ctx context.Context, parent, name string) (o *object, err error) {
	c.mutex.Lock()
	objects, listed := c.byDir[parent]
	o, probed := c.probed[parent+name]
	if !listed && !probed {
		c.probes[parent]++
	}
	probes := c.probes[parent]
	c.mutex.Unlock()

	switch {
	case objects != nil:
	case listed:
		again, err, _ := c.relists.Do(parent, func() (any, error) { return c.list(ctx, parent, "") })
		if err != nil {
			return nil, err
		}
		objects = again.([]*object)
	case probed:
		return o, nil
	default:
		// After two look-ups in one directory, more are likely, and a small directory's listing answers them all.
		if probes == 2 && c.listIfSmall(ctx, parent) {
			return c.lookUp(ctx, parent, name)
		}
		if o, err = c.probe(ctx, parent, name); err == nil {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			c.probed[parent+name] = o
		}
		return o, err
	}
	if at, found := searchByName(objects, name); found {
		return objects[at], nil
	}
	return nil, nil
}

// listIfSmall caches a directory's listing if that fits in one page, and reports whether it did.
func (c *listingCache) listIfSmall(ctx context.Context, parent string) bool {
	objects, next, err := c.client.listPage(ctx, parent, "", "", pageSize)
	if err == nil && next == "" {
		c.add(parent, sortListing(objects))
	}
	return err == nil && next == ""
}

// probe looks up one name without listing its directory, which may be huge, or forbidden to this user.
func (c *listingCache) probe(ctx context.Context, parent, name string) (*object, error) {
	below, err := c.client.listEntries(ctx, asDir(parent+name), "", true)
	if len(below) > 0 {
		return &object{parent: parent, name: name, dir: true}, nil
	}
	if errors.Is(err, fs.ErrPermission) && path.Ext(name) != "" {
		if o, getErr := c.client.statByGet(ctx, parent, name); getErr == nil {
			return o, nil
		}
	}
	if err != nil {
		return nil, err
	}
	// If the object exists, it is the first key with this prefix.
	beside, err := c.client.listEntries(ctx, parent, name, true)
	if len(beside) > 0 && beside[0].name == name {
		return beside[0], nil
	}
	return nil, err
}

// objectsFrom returns the cached objects from a name on, and then those of the next directories.
func (c *listingCache) objectsFrom(parent, name string) iter.Seq[*object] {
	// The search for a rare extension must not go through every listing.
	const maxSearched = 1000
	return func(yield func(*object) bool) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		first, known := slices.BinarySearchFunc(c.byName, parent, compareDirs)
		if !known {
			return
		}
		skip, _ := searchByName(c.byDir[parent], name)
		seen := 0
		for _, parent := range c.byName[first:] {
			for _, o := range c.byDir[parent][skip:] {
				if seen++; seen > maxSearched || !o.dir && !yield(o) {
					return
				}
			}
			skip = 0
		}
	}
}
