package s3

import (
	"io/fs"
	"path"
	"strings"
	"time"
)

// object is one entry of a listing: an object, or a prefix that stands for a folder.
type object struct {
	// folder is the key up to name: empty, or ending in "/".
	folder, name string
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

func (o *object) key() string { return o.folder + o.name }

// kind groups the objects that are read one after another.
func (o *object) kind() string { return path.Ext(o.name) }

// version tells an object from any that replaces it.
type version struct {
	folder, name, etag string
	size               int64
}

func (o *object) version() version { return version{o.folder, o.name, o.etag, o.size} }

func asFolder(key string) string {
	if key == "" || strings.HasSuffix(key, "/") {
		return key
	}
	return key + "/"
}
