// Package s3test serves a bucket on loopback, for tests and the benchmark.
package s3test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// The one bucket, and the keys that Isolate sets.
const (
	Bucket    = "logs"
	AccessKey = "AKIAKSEGTESTKEY"
	SecretKey = "kseg-test-secret"
)

// Isolate keeps the AWS SDK, in this process and its children, from the user's own
// settings and from the cloud's metadata address. Call it before any use of the SDK.
var Isolate = sync.OnceFunc(func() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			must(os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": SecretKey, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_MAX_ATTEMPTS": "3",
	} {
		must(os.Setenv(name, value))
	}
})

func must(err error) {
	if err != nil {
		panic(err) // Only a mistake in a test gets here.
	}
}

// Request is a listing of Prefix, or else a request for Key.
type Request struct {
	Method, Key, Prefix, Range string
}

// Interceptor answers a request itself, or has serve do so.
type Interceptor func(request Request, w http.ResponseWriter, serve func(http.ResponseWriter))

// Server is gofakes3 with a record of requests. Give its URL to --endpoint-url, and Close it.
type Server struct {
	*httptest.Server
	backend *s3mem.Backend

	mutex     sync.Mutex
	requests  []Request
	intercept Interceptor
}

// Start serves an empty bucket, and calls Isolate.
func Start() *Server {
	Isolate()
	s := &Server{backend: s3mem.New()}
	must(s.backend.CreateBucket(Bucket))
	fake := gofakes3.New(s.backend).Server()
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, key, _ := strings.Cut(r.URL.Path[1:], "/")
		request := Request{r.Method, key, r.URL.Query().Get("prefix"), r.Header.Get("Range")}
		s.mutex.Lock()
		s.requests = append(s.requests, request)
		intercept := s.intercept
		s.mutex.Unlock()
		if intercept == nil {
			fake.ServeHTTP(w, r)
		} else {
			intercept(request, w, func(w http.ResponseWriter) { fake.ServeHTTP(w, r) })
		}
	}))
	// gofakes3 answers twice when a prefetch request is cancelled.
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Start()
	return s
}

// Intercept puts a function before every later request. nil takes it away.
func (s *Server) Intercept(intercept Interceptor) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.intercept = intercept
}

// Requests returns those made since it was last called.
func (s *Server) Requests() (listings, objects []Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	all := s.requests
	s.requests = nil
	listings = slices.DeleteFunc(slices.Clone(all), func(r Request) bool { return r.Key != "" })
	return listings, slices.DeleteFunc(all, func(r Request) bool { return r.Key == "" })
}

// Put stores an object.
func (s *Server) Put(key string, data []byte) {
	_, err := s.backend.PutObject(Bucket, key, map[string]string{}, bytes.NewReader(data), int64(len(data)), nil)
	must(err)
}

// Delete removes an object.
func (s *Server) Delete(key string) {
	_, err := s.backend.DeleteObject(Bucket, key)
	must(err)
}

// PutTree stores each file below dir, with prefix before its relative path.
func (s *Server) PutTree(prefix, dir string) {
	must(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		s.Put(prefix+name, data)
		return err
	}))
}

// Refuse answers with one of S3's errors, whose text repeats the access key as some servers' does.
func Refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>Not for %s</Message></Error>", code, AccessKey) // The client may have gone.
}
