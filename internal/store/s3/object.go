package s3

import (
	"io/fs"
	"path"
	"strings"
	"time"
)

// object is one entry of a listing: an object, or a common prefix, which stands for a directory.
type object struct {
	// parent is the key up to name. It is empty, or ends in "/".
	parent, name string
	etag         string
	size         int64
	modified     time.Time
	dir          bool
}

func (o *object) Name() string       { return o.name }
func (o *object) Size() int64        { return o.size }
func (o *object) ModTime() time.Time { return o.modified }
func (o *object) IsDir() bool        { return o.dir }
func (o *object) Sys() any           { return nil }

func (o *object) Mode() fs.FileMode {
	if o.dir {
		return fs.ModeDir | 0o755
	}
	return 0o644
}

func (o *object) key() string { return o.parent + o.name }

// extension groups the objects that are read one after another, such as all ".log" objects.
func (o *object) extension() string { return path.Ext(o.name) }

// objectVersion identifies an object, and differs for one that replaces it.
type objectVersion struct {
	parent, name, etag string
	size               int64
}

func (o *object) version() objectVersion { return objectVersion{o.parent, o.name, o.etag, o.size} }

func asDir(key string) string {
	if key == "" || strings.HasSuffix(key, "/") {
		return key
	}
	return key + "/"
}
