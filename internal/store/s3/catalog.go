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

// keptEntries bounds the listings that are remembered, the last one aside.
const keptEntries = 30_000

// catalog remembers the latest listings, so that a look at an object costs no request.
type catalog struct {
	client  *client
	relists singleflight.Group

	mutex sync.Mutex
	// listings holds nil for a folder that was listed and has been forgotten.
	listings map[string][]*object
	// byAge and byName are the folders that are remembered, and entries counts what they hold.
	byAge, byName []string
	entries       int
	// probed holds what was found outside whole listings, and nil for what was not.
	probed map[string]*object
	// probes counts the keys that were asked for in each folder.
	probes map[string]int
}

func newCatalog(c *client) *catalog {
	return &catalog{client: c, listings: map[string][]*object{}, probed: map[string]*object{}, probes: map[string]int{}}
}

// list always asks the server.
func (c *catalog) list(ctx context.Context, folder, prefix string) ([]*object, error) {
	objects, err := c.client.list(ctx, folder, prefix)
	if err == nil && prefix == "" {
		c.remember(folder, objects)
	}
	return objects, err
}

func (c *catalog) remember(folder string, objects []*object) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.listings[folder] != nil {
		c.forget(slices.Index(c.byAge, folder))
	}
	for c.entries+len(objects) > keptEntries && len(c.byAge) > 1 {
		c.forget(0)
	}
	if objects == nil {
		objects = []*object{}
	}
	at, _ := slices.BinarySearchFunc(c.byName, folder, compareFolders)
	c.listings[folder], c.byAge, c.byName = objects, append(c.byAge, folder), slices.Insert(c.byName, at, folder)
	c.entries += len(objects) + 1
}

func (c *catalog) forget(age int) {
	folder := c.byAge[age]
	at, _ := slices.BinarySearchFunc(c.byName, folder, compareFolders)
	c.entries -= len(c.listings[folder]) + 1
	c.listings[folder], c.byAge, c.byName = nil, slices.Delete(c.byAge, age, age+1), slices.Delete(c.byName, at, at+1)
}

// compareFolders puts partitions in the order in which they are read: 2 before 10.
func compareFolders(a, b string) int {
	const number = "0123456789/"
	return cmp.Or(strings.Compare(strings.TrimRight(a, number), strings.TrimRight(b, number)), cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

func search(objects []*object, name string) (int, bool) {
	return slices.BinarySearchFunc(objects, name, func(o *object, name string) int { return strings.Compare(o.name, name) })
}

// find describes an object or a folder.
func (c *catalog) find(ctx context.Context, key string) (*object, error) {
	if key == "" {
		return &object{name: c.client.bucket, dir: true}, nil
	}
	folder, name := path.Split(strings.TrimSuffix(key, "/"))
	o, err := c.lookUp(ctx, folder, cmp.Or(name, "/"))
	if err == nil && (o == nil || !o.dir && strings.HasSuffix(key, "/")) {
		return nil, errNoSuchKey
	}
	return o, err
}

func (c *catalog) lookUp(ctx context.Context, folder, name string) (o *object, err error) {
	c.mutex.Lock()
	objects, listed := c.listings[folder]
	o, probed := c.probed[folder+name]
	if !listed && !probed {
		c.probes[folder]++
	}
	probes := c.probes[folder]
	c.mutex.Unlock()

	switch {
	case objects != nil:
	case listed:
		again, err, _ := c.relists.Do(folder, func() (any, error) { return c.list(ctx, folder, "") })
		if err != nil {
			return nil, err
		}
		objects = again.([]*object)
	case probed:
		return o, nil
	default:
		// More questions will follow a second one, and a small folder's listing answers them all.
		if probes == 2 && c.listIfSmall(ctx, folder) {
			return c.lookUp(ctx, folder, name)
		}
		if o, err = c.probe(ctx, folder, name); err == nil {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			c.probed[folder+name] = o
		}
		return o, err
	}
	if at, found := search(objects, name); found {
		return objects[at], nil
	}
	return nil, nil
}

func (c *catalog) listIfSmall(ctx context.Context, folder string) bool {
	objects, next, err := c.client.page(ctx, folder, "", "", pageSize)
	if err == nil && next == "" {
		c.remember(folder, inOrder(objects))
	}
	return err == nil && next == ""
}

// probe asks for one name without listing the folder around it, which may be
// huge, or closed to this user.
func (c *catalog) probe(ctx context.Context, folder, name string) (*object, error) {
	below, next, err := c.client.page(ctx, asFolder(folder+name), "", "", 1)
	if len(below) > 0 || next != "" {
		return &object{folder: folder, name: name, dir: true}, nil
	}
	if errors.Is(err, fs.ErrPermission) && path.Ext(name) != "" {
		if o, getErr := c.client.describe(ctx, folder, name); getErr == nil {
			return o, nil
		}
	}
	if err != nil {
		return nil, err
	}
	// No key that begins with this one comes before it.
	beside, _, err := c.client.page(ctx, folder, name, "", 1)
	if len(beside) > 0 && beside[0].name == name {
		return beside[0], nil
	}
	return nil, err
}

// from gives the remembered objects from a name on, and then those of the next folders.
func (c *catalog) from(folder, name string) iter.Seq[*object] {
	// A kind of object that is rare must not cost a search of everything.
	const reach = 1000
	return func(yield func(*object) bool) {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		first, known := slices.BinarySearchFunc(c.byName, folder, compareFolders)
		if !known {
			return
		}
		skip, _ := search(c.listings[folder], name)
		seen := 0
		for _, folder := range c.byName[first:] {
			for _, o := range c.listings[folder][skip:] {
				if seen++; seen > reach || !o.dir && !yield(o) {
					return
				}
			}
			skip = 0
		}
	}
}
