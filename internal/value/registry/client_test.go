package registry

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"
)

func serve(t *testing.T, access Access, handle http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	client, err := NewClient(t.Context(), server.URL+"/base/", access)
	if err != nil {
		t.Fatal(err)
	}
	client.firstPause = time.Microsecond
	return client
}

// canned answers each request once, and fails the test if one comes again.
func canned(t *testing.T, answers map[string]string) *Client {
	t.Helper()
	var asked sync.Map
	return serve(t, Access{}, func(w http.ResponseWriter, r *http.Request) {
		if _, again := asked.LoadOrStore(r.RequestURI, true); again {
			t.Errorf("asked twice for %s", r.RequestURI)
		}
		answer, known := answers[strings.TrimPrefix(r.RequestURI, "/base/")]
		if !known {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, answer)
	})
}

func TestEachIDIsAskedForOnce(t *testing.T) {
	t.Parallel()
	c := canned(t, map[string]string{
		"subjects?deleted=true":                                  `["a-value", "b-value", ":.x:c-value"]`,
		"schemas/ids/1":                                          `{"schema":"default"}`,
		"schemas/ids/1?subject=%3A.x%3Ac-value":                  `{"schema":"x"` + refers("d/e.proto") + `}`,
		"subjects/:.x:d%2Fe.proto/versions/1?deleted=true":       `{"schema":"imported","id":2}`,
		"schemas/guids/01000000-0000-0000-0000-000000000000":     `{"schema":"by guid"}`,
		"schemas/guids/01000000-0000-0000-0000-000000000000/ids": `[{"context":".x","id":7}]`,
	})
	var workers sync.WaitGroup
	for topic, want := range map[string]string{"a": "default", "b": "default", "c": "x", "d": "default"} {
		workers.Go(func() {
			got := said(c.ByID(1, Use{topic, "value"})) + ", " + said(c.ByID(9, Use{"a", "key"})) + ", " + said(c.ByGUID(GUID{1}))
			if got != want+", schema 9 is not in the registry, by guid" {
				t.Errorf("%s: %s", topic, got)
			}
		})
	}
	workers.Wait()
	if s, _ := c.ByGUID(GUID{1}); s.ID != 7 || s.context != "x" {
		t.Error(s)
	}
	root, _ := c.ByID(1, Use{"c", "value"})
	if all, err := Referenced(c, root); err != nil || len(all) != 1 || all[0].Text != "imported" || root.ID != 1 || root.Type != Avro {
		t.Error(root, all, err)
	}
}

func TestARegistryThatListsNoSubjectsIsAskedForEach(t *testing.T) {
	t.Parallel()
	c := canned(t, map[string]string{"schemas/ids/1?subject=a-value": `{"schema":"s"}`, "subjects/a-value/versions?deleted=true": `[1]`})
	for range 2 {
		has, _ := c.SubjectFor(Use{"a", "value"})
		lacks, _ := c.SubjectFor(Use{"a", "key"})
		if got := said(c.ByID(1, Use{"a", "value"})); got != "s" || has != "a-value" || lacks != "" {
			t.Error(got, has, lacks)
		}
	}
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"schema":%q}`, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	for _, c := range []struct {
		inURL string
		env   map[string]string
		want  string
	}{
		{"", nil, ""},
		{"", map[string]string{EnvUser: "a", EnvPassword: "b"}, "Basic YTpi"},
		{"", map[string]string{EnvUser: "a", EnvToken: "t", EnvTimeout: "30"}, "Bearer t"},
		{"a:b@", map[string]string{EnvToken: "t"}, "Basic YTpi"},
	} {
		access, err := AccessFrom(func(name string) string { return c.env[name] })
		if err != nil {
			t.Fatal(err)
		}
		client, _ := NewClient(t.Context(), strings.Replace(server.URL, "//", "//"+c.inURL, 1), access)
		if got := said(client.ByGUID(GUID{})); got != c.want || strings.Contains(client.base.String(), "@") {
			t.Errorf("%v: %s", c, got)
		}
	}
}

func TestARegistryThatCannotAnswerStopsTheWork(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for want, handle := range map[string]http.HandlerFunc{
		"401 Unauthorized; set KSEG_REGISTRY_USER": status(401),
		"403 Forbidden; set KSEG_REGISTRY_USER":    status(403),
		"503 Service Unavailable":                  status(503),
		"limit; if keys or values only look":       status(404),
		"is not one that a schema registry gives":  func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		"no answer in 50ms":                        func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"it redirects to " + elsewhere.URL:         func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, http.StatusFound) },
	} {
		access := Access{}
		if strings.Contains(want, "50ms") {
			access.Timeout = 50 * time.Millisecond
		}
		c := serve(t, access, handle)
		c.unknownSchemas = maxUnknownSchemas
		_, err := c.ByID(1, Use{"a", "value"})
		if _, is := errors.AsType[*UnavailableError](err); !is || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// replying is a transport that gives one body for every request.
type replying string

func (body replying) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(body)))}, nil
}

func FuzzAnswer(f *testing.F) {
	f.Add(`{"schema":"s","subject":":.x:a"` + refers("..") + `}`)
	f.Add(`[":.x", "a-value"]`)
	f.Fuzz(func(t *testing.T, body string) {
		c, _ := NewClient(t.Context(), "http://127.0.0.1", Access{})
		c.http.Transport = replying(body)
		if s, err := c.ByGUID(GUID{}); err == nil {
			// Every answer is the same, so any reference leads back to itself.
			if _, err := Referenced(c, s); (err == nil) != (len(s.References) == 0) {
				t.Errorf("references %v gave %v", s.References, err)
			}
		}
		c.failure = nil
		_, _ = c.ByID(1, Use{"a", "value"})
	})
}
