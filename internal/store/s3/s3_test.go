package s3

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"kseg/internal/dev/s3test"
	"kseg/internal/store"
)

const root = scheme + s3test.Bucket

func connect(t *testing.T, endpoint string, readsAll bool) *bucket {
	t.Helper()
	c, err := newClient(t.Context(), s3test.Bucket, Options{Endpoint: endpoint})
	if err != nil {
		t.Fatal(err)
	}
	c.firstPause = time.Millisecond
	b := newBucket(t.Context(), c, readsAll)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func start(t *testing.T, readsAll bool, objects map[string][]byte) (*s3test.Server, *bucket) {
	t.Helper()
	server := s3test.Start()
	t.Cleanup(server.Close)
	for key, data := range objects {
		server.Put(key, data)
	}
	return server, connect(t, server.URL, readsAll)
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func names(t *testing.T, b *bucket, dir, prefix string) (found []string) {
	t.Helper()
	entries, err := b.ListPrefix(t.Context(), root+dir, prefix)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		found = append(found, map[bool]string{true: "[" + entry.Name + "]", false: entry.Name}[entry.Dir])
	}
	return found
}

func readRange(t *testing.T, b *bucket, key string, position, size int64) ([]byte, error) {
	t.Helper()
	f, err := b.Open(t.Context(), root+"/"+key)
	if err != nil {
		return nil, err
	}
	var data bytes.Buffer
	_, err = io.CopyBuffer(struct{ io.Writer }{&data}, io.NewSectionReader(f, position, size), make([]byte, 200_000))
	return data.Bytes(), err
}

func TestListingsArePagedAndAnswerForTheirObjects(t *testing.T) {
	t.Parallel()
	objects := map[string][]byte{"t/p-1/a b+c%20é": []byte("odd"), "t/p-10/x": nil, "t/q-0/x": nil, "t/p-1": nil}
	for i := range 1001 {
		objects[fmt.Sprintf("t/p-0/%04d.log", i)] = []byte("four")
	}
	server, b := start(t, false, objects)
	if got := names(t, b, "/t/p-0/", ""); len(got) != 1001 || got[1000] != "1000.log" {
		t.Errorf("got %d names", len(got))
	}
	info, err := b.Stat(t.Context(), root+"/t/p-0/0777.log")
	_, missing := b.Open(t.Context(), root+"/t/p-0/0777.index")
	if listings, gets := server.Requests(); len(listings) != 2 || len(gets) > 0 || err != nil || info.Size() != 4 || !errors.Is(missing, fs.ErrNotExist) {
		t.Errorf("%v and %v gave %v, %v and %v", listings, gets, info, err, missing)
	}
	got := names(t, b, "/t", "p-1")
	if listings, _ := server.Requests(); !slices.Equal(got, []string{"[p-1]", "[p-10]"}) || listings[0].Prefix != "t/p-1" {
		t.Errorf("%v gave %v", listings, got)
	}
	if data, err := readRange(t, b, "t/p-1/a b+c%20é", 0, 10); string(data) != "odd" || err != nil {
		t.Errorf("an object that was not listed: %q, %v", data, err)
	}
	for path, want := range map[string]string{"": "directory", "/t": "directory", "/t/q-0/": "directory", "/t/p-": "none", "/t/q-0/x": "object", "/t/q-0/x/": "none"} {
		got := "object"
		if info, err := b.Stat(t.Context(), root+path); errors.Is(err, fs.ErrNotExist) {
			got = "none"
		} else if err != nil || info.IsDir() {
			got = "directory"
		}
		if got != want {
			t.Errorf("%q is %s, not %s", path, got, want)
		}
	}
}

func TestOnlyTheLatestListingsAreKept(t *testing.T) {
	t.Parallel()
	server, b := start(t, false, map[string][]byte{"0/a.log": []byte("a"), "0/b.log": []byte("b")})
	names(t, b, "/0", "")
	for i := range 100 {
		b.listings.add(fmt.Sprint("other-", i, "/"), make([]*object, 1000))
	}
	if b.listings.entries > maxListedEntries+1 {
		t.Errorf("%d entries are kept", b.listings.entries)
	}
	server.Requests()
	for _, name := range []string{"a", "b"} {
		if data, err := readRange(t, b, "0/"+name+".log", 0, 1); string(data) != name {
			t.Errorf("got %q, %v", data, err)
		}
	}
	if listings, _ := server.Requests(); len(listings) != 1 {
		t.Errorf("a forgotten directory took %v", listings)
	}
}

func TestALookUpTakesFewRequests(t *testing.T) {
	t.Parallel()
	log, index := noise(9<<20), noise(3<<20)
	server, b := start(t, false, map[string][]byte{"0.log": log, "0.index": index, "1.log": []byte("next")})
	names(t, b, "", "")
	for position := int64(len(index) / 2); position > 0; position /= 2 {
		if got, _ := readRange(t, b, "0.index", position, 8); !bytes.Equal(got, index[position:][:8]) {
			t.Fatalf("wrong bytes at %d", position)
		}
	}
	for _, position := range []int64{0, 5 << 20, 5<<20 + 100_000, 5 << 20} {
		if got, _ := readRange(t, b, "0.log", position, 300_000); !bytes.Equal(got, log[position:][:300_000]) {
			t.Fatalf("wrong bytes at %d", position)
		}
	}
	if _, gets := server.Requests(); len(gets) != 3 {
		t.Errorf("want the index, the log's head and its middle, got %v", gets)
	}
}

func TestAWholeReadRunsAheadAndFetchesNothingTwice(t *testing.T) {
	t.Parallel()
	log := noise(3*blockSize - 5)
	keys := []string{"p-2/0.log", "p-2/1.log", "p-10/0.log"}
	server, b := start(t, true, map[string][]byte{keys[0]: log, keys[1]: log, keys[2]: log})
	names(t, b, "/p-10", "")
	names(t, b, "/p-2", "")
	// No reply comes until every block of every log has been asked for.
	var asked atomic.Int64
	all := make(chan struct{})
	server.Intercept(func(_ s3test.Request, w http.ResponseWriter, serve func(http.ResponseWriter)) {
		if asked.Add(1) == 9 {
			close(all)
		}
		select {
		case <-all:
			serve(w)
		case <-time.After(20 * time.Second):
			s3test.Refuse(w, http.StatusBadRequest, "NotInParallel")
		}
	})
	for _, key := range keys {
		if got, err := readRange(t, b, key, 0, 1<<30); !bytes.Equal(got, log) {
			t.Fatalf("%s: %d bytes, %v", key, len(got), err)
		}
	}
	if _, gets := server.Requests(); len(gets) != 9 {
		t.Errorf("got %v", gets)
	}
}

// endless is a bucket of two logs, in which each byte is its position's MiB.
type endless struct{}

func (endless) List(string) []s3test.Entry {
	return []s3test.Entry{{Name: "a.log", Size: 60 << 20}, {Name: "b.log", Size: 60 << 20}}
}

func (e endless) Open(string) (io.ReadSeekCloser, error) {
	return struct {
		io.ReadSeeker
		io.Closer
	}{io.NewSectionReader(e, 0, 60<<20), io.NopCloser(nil)}, nil
}

func (endless) ReadAt(p []byte, position int64) (int, error) {
	for n := 0; n < len(p); {
		at := position + int64(n)
		n += copy(p[n:], bytes.Repeat([]byte{byte(at >> 20)}, min(len(p)-n, int(1<<20-at%(1<<20)))))
	}
	return len(p), nil
}

func TestTwoReadersStayWithinTheBudget(t *testing.T) {
	t.Parallel()
	server := s3test.Serve(endless{}, 0)
	t.Cleanup(server.Close)
	b := connect(t, server.URL, true)
	names(t, b, "", "")
	var readers sync.WaitGroup
	for _, key := range []string{"/a.log", "/b.log"} {
		readers.Go(func() {
			f, _ := b.Open(t.Context(), root+key)
			p := make([]byte, 1<<20)
			for i := range 60 {
				_, err := f.ReadAt(p, int64(i)<<20)
				held, _ := b.cache.blocks.Usage()
				if bytes.Count(p, []byte{byte(i)}) != len(p) || err != nil || held > maxUnreadBytes+maxConsumedExtents*blockSize {
					t.Errorf("MiB %d of %s: %v, with %d bytes held", i, key, err, held)
				}
			}
		})
	}
	readers.Wait()
}

// breakOff sends the headers and the first bytes of a reply.
func breakOff(w http.ResponseWriter, serve func(http.ResponseWriter)) {
	whole := httptest.NewRecorder()
	serve(whole)
	for name, values := range whole.Header() {
		w.Header()[name] = values
	}
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Bytes()[:min(100, whole.Body.Len()/2)])
	w.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

func TestPassingFaultsAreRetriedAndLastingOnesAreErrors(t *testing.T) {
	t.Parallel()
	type fault = func(http.ResponseWriter, func(http.ResponseWriter))
	refuse := func(status int, code string) fault {
		return func(w http.ResponseWriter, _ func(http.ResponseWriter)) { s3test.Refuse(w, status, code) }
	}
	log := noise(5000)
	for want, fail := range map[string]fault{
		"503 SlowDown": refuse(503, "SlowDown"), "500 InternalError": refuse(500, "InternalError"), "429": refuse(429, ""),
		"broke off": breakOff, "EOF": func(http.ResponseWriter, func(http.ResponseWriter)) { panic(http.ErrAbortHandler) },
	} {
		server, b := start(t, false, map[string][]byte{"0.log": log, "1.log": log})
		var made, every atomic.Int64
		every.Store(3)
		server.Intercept(func(_ s3test.Request, w http.ResponseWriter, serve func(http.ResponseWriter)) {
			if made.Add(1)%every.Load() == 0 {
				serve(w)
			} else {
				fail(w, serve)
			}
		})
		names(t, b, "", "")
		if got, err := readRange(t, b, "0.log", 0, 1<<20); !bytes.Equal(got, log) || err != nil {
			t.Errorf("%s, twice: %d bytes, %v", want, len(got), err)
		}
		every.Store(1000)
		_, listErr := b.List(t.Context(), root)
		_, readErr := readRange(t, b, "1.log", 0, 1<<20)
		for _, err := range []error{listErr, readErr} {
			if text := fmt.Sprint(err); !strings.Contains(text, "in 3 attempts") || !strings.Contains(text, want) || errors.Is(err, io.EOF) {
				t.Errorf("%s, every time: %v", want, err)
			}
		}
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	t.Parallel()
	server, b := start(t, false, nil)
	b.listings.client.idleTimeout = 10 * time.Millisecond
	server.Intercept(func(s3test.Request, http.ResponseWriter, func(http.ResponseWriter)) { <-t.Context().Done() })
	if _, err := b.List(t.Context(), root); !strings.Contains(fmt.Sprint(err), errIdleTimeout.Error()) {
		t.Errorf("got %v", err)
	}
}

func TestAChangeDuringTheReadIsNoticed(t *testing.T) {
	t.Parallel()
	for how, c := range map[string]struct {
		now  []byte
		want error
	}{"rewritten": {make([]byte, 2*minRequestSize), errReplaced}, "shortened": {[]byte("short"), errReplaced}, "expired": {nil, errDeleted}} {
		server, b := start(t, false, map[string][]byte{"0.log": noise(2 * minRequestSize)})
		if _, err := readRange(t, b, "0.log", 0, 100); err != nil {
			t.Fatal(err)
		}
		if server.Delete("0.log"); c.now != nil {
			server.Put("0.log", c.now)
		}
		if got, err := readRange(t, b, "0.log", 0, 1<<30); len(got) != minRequestSize || fmt.Sprint(err) != c.want.Error() || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %d bytes, %v", how, len(got), err)
		}
	}
}

func TestARefusalNamesWhatIsMissingAndNoCredential(t *testing.T) {
	t.Parallel()
	server, b := start(t, false, map[string][]byte{"p/0.log": []byte("log"), "q/0.log": []byte("log")})
	deny := func(code string, denied func(s3test.Request) bool) {
		server.Intercept(func(r s3test.Request, w http.ResponseWriter, serve func(http.ResponseWriter)) {
			if denied(r) {
				s3test.Refuse(w, http.StatusForbidden, code)
			} else {
				serve(w)
			}
		})
	}
	says := func(err error, want string) {
		t.Helper()
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, s3test.AccessKey) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	deny("AccessDenied", func(r s3test.Request) bool { return r.Key != "" })
	_, err := readRange(t, b, "p/0.log", 0, 3)
	says(err, `s3:GetObject for key "p/0.log" in bucket logs`)

	deny("AccessDenied", func(r s3test.Request) bool { return r.Key == "" })
	_, err = b.List(t.Context(), root+"/q")
	says(err, `s3:ListBucket for prefix "q/" in bucket logs`)
	if data, err := readRange(t, b, "q/0.log", 0, 9); string(data) != "log" || err != nil {
		t.Errorf("one object needs no listing: %q, %v", data, err)
	}

	deny("InvalidAccessKeyId", func(s3test.Request) bool { return true })
	_, err = b.List(t.Context(), root)
	says(err, "does not accept the credentials (InvalidAccessKeyId)")
}

func TestOddServers(t *testing.T) {
	t.Parallel()
	const truncated = "<ListBucketResult><IsTruncated>true</IsTruncated>%s</ListBucketResult>"
	for reply, want := range map[string]string{
		"<html><body>Sign in</body></html>": errNotAListing.Error(),
		fmt.Sprintf(truncated, ""):          errBrokenPaging.Error(),
		fmt.Sprintf(truncated, "<NextContinuationToken>same</NextContinuationToken>"): errBrokenPaging.Error(),
		"<ListBucketResult><IsTruncated>false</IsTruncated><EncodingType>url</EncodingType><Contents><Key>p/</Key></Contents>" +
			"<Contents><Key>p/a+%C3%A9</Key></Contents><CommonPrefixes><Prefix>p//</Prefix></CommonPrefixes></ListBucketResult>": "/ a é",
	} {
		server, b := start(t, false, nil)
		server.Intercept(func(_ s3test.Request, w http.ResponseWriter, _ func(http.ResponseWriter)) {
			_, _ = io.WriteString(w, reply)
		})
		entries, err := b.List(t.Context(), root+"/p")
		got := fmt.Sprint(err)
		if len(entries) == 2 {
			got = entries[0].Name + " " + entries[1].Name
		}
		if got != want {
			t.Errorf("%s: got %s", reply, got)
		}
	}
}

func TestTheBucketIsFollowedToItsRegion(t *testing.T) {
	t.Parallel()
	s3test.Isolate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("X-Amz-Bucket-Region", "eu-west-1"); !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
			s3test.Refuse(w, http.StatusMovedPermanently, "PermanentRedirect")
			return
		}
		_, _ = io.WriteString(w, "<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>there</Key></Contents></ListBucketResult>")
	}))
	t.Cleanup(server.Close)
	if got := names(t, connect(t, server.URL, false), "", ""); !slices.Equal(got, []string{"there"}) {
		t.Errorf("got %v", got)
	}
}

func TestWhatIsNoBucketSendsNoRequest(t *testing.T) {
	t.Parallel()
	server, _ := start(t, false, nil)
	for _, c := range []struct {
		path, endpoint string
		want           error
	}{
		{"logs/orders-0", server.URL, nil}, {server.URL + "/logs", server.URL, errUnknownScheme}, {"s3://", server.URL, errBadBucketName},
		{"s3://key:secret@logs", server.URL, errBadBucketName}, {root, strings.TrimPrefix(server.URL, "http://"), errBadEndpoint},
		{root, strings.Replace(server.URL, "//", "//key:secret@", 1), errBadEndpoint},
		{root, server.URL + "/secret@127.0.0.1", errBadEndpoint}, {root, server.URL + "?token=secret", errBadEndpoint}, {root, server.URL + "#secret", errBadEndpoint},
	} {
		if err := store.NewTree(store.Local{}, Mounter(Options{Endpoint: c.endpoint})).MountPath(t.Context(), c.path); !errors.Is(err, c.want) {
			t.Errorf("%s at %s: %v", c.path, c.endpoint, err)
		}
	}
	if listings, gets := server.Requests(); len(listings)+len(gets) > 0 {
		t.Errorf("sent %v and %v", listings, gets)
	}
}
