// Package s3 reads a bucket as a tree of directories, through the AWS SDK. It only lists and gets objects.
//
// A listing has each object's size and ETag, so opening an object costs no request, and each reply is
// checked against them. Reads go through a cache of ranges, which prefetches for a sequential reader.
package s3

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"kseg/internal/store"
)

const scheme = "s3://"

// Options say how to reach buckets, and how they will be read.
type Options struct {
	// Endpoint is --endpoint-url. If it is empty, the SDK chooses the endpoint.
	Endpoint string
	// Unsigned is --no-sign-request, and RequesterPays is --request-payer.
	Unsigned, RequesterPays bool
	// ReadsAll says that the command reads what it finds from end to end.
	ReadsAll bool
}

var (
	errBadBucketName = errors.New("does not name a bucket; write it as s3://BUCKET/PREFIX")
	errUnknownScheme = errors.New("is a URL, and only those that begin with s3:// are read; for an S3-compatible store, add --endpoint-url")
)

// Mounter mounts the bucket of each s3:// path. No other path makes it open a socket.
func Mounter(options Options) store.Mounter {
	buckets := map[string]*bucket{}
	return func(ctx context.Context, tree *store.Tree, path string) error {
		if !store.IsURL(path) {
			return nil
		}
		rest, isS3 := strings.CutPrefix(path, scheme)
		if !isS3 {
			return errUnknownScheme
		}
		name, _, _ := strings.Cut(rest, "/")
		if name == "" || strings.ContainsAny(name, "@:?# \\") {
			return errBadBucketName
		}
		b := buckets[name]
		if b == nil {
			c, err := newClient(ctx, name, options)
			if err != nil {
				return err
			}
			b = newBucket(ctx, c, options.ReadsAll)
			buckets[name] = b
			tree.Mount(scheme+name, tree.Meter.Wrap(b))
		}
		// The user named one object, so the objects after it must not be prefetched.
		if b.leadsToObject(ctx, path) {
			b.cache.readsAll.Store(false)
		}
		return nil
	}
}

// bucket is the store.Store for one bucket.
type bucket struct {
	root     string
	listings *listingCache
	cache    *cache
	stop     context.CancelFunc
}

func newBucket(ctx context.Context, c *client, readsAll bool) *bucket {
	ctx, stop := context.WithCancel(ctx)
	b := &bucket{root: scheme + c.bucket, listings: newListingCache(c), stop: stop}
	b.cache = &cache{ctx: ctx, client: c, listings: b.listings, extents: map[objectVersion][]*extent{}}
	b.cache.readsAll.Store(readsAll)
	return b
}

// leadsToObject reports whether path is an object, or goes on inside one as into an archive.
func (b *bucket) leadsToObject(ctx context.Context, path string) bool {
	for {
		info, err := b.Stat(ctx, path)
		if !errors.Is(err, fs.ErrNotExist) {
			return err == nil && !info.IsDir()
		}
		path = path[:strings.LastIndexByte(path, '/')]
	}
}

// key returns a path's object key. It is not cleaned, because "//" and ".." are valid in a key.
func (b *bucket) key(path string) string {
	return strings.TrimPrefix(strings.TrimPrefix(path, b.root), "/")
}

func (b *bucket) List(ctx context.Context, dir string) ([]store.Entry, error) {
	return b.ListPrefix(ctx, dir, "")
}

func (b *bucket) ListPrefix(ctx context.Context, dir, prefix string) ([]store.Entry, error) {
	objects, err := b.listings.list(ctx, asDir(b.key(dir)), prefix)
	entries := make([]store.Entry, len(objects))
	for i, o := range objects {
		entries[i] = store.Entry{Name: o.name, Dir: o.dir, Info: o}
	}
	return entries, err
}

func (b *bucket) Stat(ctx context.Context, path string) (fs.FileInfo, error) {
	o, err := b.listings.find(ctx, b.key(path))
	if err != nil {
		return nil, err
	}
	return o, nil
}

func (b *bucket) Open(ctx context.Context, path string) (store.File, error) {
	o, err := b.listings.find(ctx, b.key(path))
	if err != nil {
		return nil, err
	}
	return &file{ctx, b.cache, o}, nil
}

// Close cancels the prefetch requests.
func (b *bucket) Close() error {
	b.stop()
	b.cache.fetching.Wait()
	b.listings.client.transport.CloseIdleConnections()
	return nil
}

type file struct {
	ctx    context.Context
	cache  *cache
	object *object
}

func (f *file) ReadAt(p []byte, position int64) (n int, err error) {
	wanted := int(max(0, min(int64(len(p)), f.object.size-position)))
	for n < wanted && err == nil {
		var more int
		more, err = f.cache.read(f.ctx, f.object, p[n:wanted], position+int64(n))
		n += more
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) Info() fs.FileInfo { return f.object }

func (f *file) Close() error { return nil }
