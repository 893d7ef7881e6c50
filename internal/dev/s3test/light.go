package s3test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Entry is an object in a directory, or a directory if its name ends in "/".
type Entry struct {
	Name string
	Size int64
}

// Contents is a bucket that need not be held in memory.
type Contents interface {
	// List gives the entries of a dir, whose key is empty or ends in "/", in order.
	List(dir string) []Entry
	Open(key string) (io.ReadSeekCloser, error)
}

// Serve answers each request after a delay, and calls Isolate. It is for the
// benchmark, in which gofakes3 would take more time and memory than kseg.
func Serve(contents Contents, delay time.Duration) *httptest.Server {
	Isolate()
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		_, key, _ := strings.Cut(r.URL.Path[1:], "/")
		if key == "" {
			list(w, r, contents)
			return
		}
		object, err := contents.Open(key)
		if err != nil {
			Refuse(w, http.StatusNotFound, "NoSuchKey")
			return
		}
		defer object.Close() //nolint:errcheck // It was only read.
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", time.Time{}, object)
	}))
}

func list(w io.Writer, r *http.Request, contents Contents) {
	query := r.URL.Query()
	dir, prefix := path.Split(query.Get("prefix"))
	limit, _ := strconv.Atoi(query.Get("max-keys"))
	entries := slices.DeleteFunc(slices.Clone(contents.List(dir)), func(e Entry) bool {
		return !strings.HasPrefix(e.Name, prefix) || e.Name <= query.Get("continuation-token")
	})
	text := fmt.Appendf(nil, "<ListBucketResult><IsTruncated>%t</IsTruncated>", len(entries) > limit)
	if len(entries) > limit {
		entries = entries[:limit]
		text = fmt.Appendf(text, "<NextContinuationToken>%s</NextContinuationToken>", html.EscapeString(entries[limit-1].Name))
	}
	for _, e := range entries {
		if key := html.EscapeString(dir + e.Name); strings.HasSuffix(key, "/") {
			text = fmt.Appendf(text, "<CommonPrefixes><Prefix>%s</Prefix></CommonPrefixes>", key)
		} else {
			text = fmt.Appendf(text, "<Contents><Key>%s</Key><LastModified>2026-09-21T00:00:00.000Z</LastModified>"+
				`<ETag>"0123456789abcdef0123456789abcdef"</ETag><Size>%d</Size><StorageClass>STANDARD</StorageClass></Contents>`, key, e.Size)
		}
	}
	_, _ = w.Write(append(text, "</ListBucketResult>"...)) // The client may have gone.
}

// Dir is the files below a directory.
type Dir string

// List gives nothing for what cannot be read.
func (f Dir) List(dir string) (entries []Entry) {
	found, _ := os.ReadDir(filepath.Join(string(f), path.Clean("/"+dir)))
	for _, entry := range found {
		if info, err := entry.Info(); entry.IsDir() {
			entries = append(entries, Entry{Name: entry.Name() + "/"})
		} else if err == nil {
			entries = append(entries, Entry{entry.Name(), info.Size()})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}

// Open opens a file.
func (f Dir) Open(key string) (io.ReadSeekCloser, error) {
	return os.Open(filepath.Join(string(f), path.Clean("/"+key)))
}
