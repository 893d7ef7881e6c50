package registry

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func (j *journal) write(key, value string) {
	j.next++
	if err := j.Apply(j.next, []byte(key), []byte(value)); err != nil {
		panic(err)
	}
}

func (j *journal) deleteSubject(subject string, version int) {
	j.write(fmt.Sprintf(`{"keytype":"DELETE_SUBJECT","subject":%q,"magic":0}`, subject), fmt.Sprintf(`{"subject":%q,"version":%d}`, subject, version))
}

func TestTheLatestVersionAfterEachKindOfDelete(t *testing.T) {
	t.Parallel()
	const soft = `,"deleted":true`
	for name, c := range map[string]struct {
		then func(*journal)
		want string
	}{
		"soft":           {func(j *journal) { j.add("s-value", 2, 2, "two", soft) }, "one"},
		"undone":         {func(j *journal) { j.add("s-value", 2, 2, "two", soft); j.add("s-value", 2, 2, "two", "") }, "two"},
		"hard":           {func(j *journal) { j.hardDelete("s-value", 2) }, "one"},
		"Karapace's":     {func(j *journal) { j.write(string(schemaKey("s-value", 2)), "") }, "one"},
		"subject":        {func(j *journal) { j.deleteSubject("s-value", 2) }, "every version of s-value is deleted"},
		"subject, again": {func(j *journal) { j.deleteSubject("s-value", 2); j.add("s-value", 1, 1, "one", "") }, "one"},
		"from 1 again": {func(j *journal) {
			j.hardDelete("s-value", 1)
			j.hardDelete("s-value", 2)
			j.add("s-value", 1, 3, "three", "")
		}, "three"},
		"import": {func(j *journal) { j.add("s-value", 2, 9, "imported", "") }, "imported"},
	} {
		var j journal
		j.add("s-value", 1, 1, "one", "")
		j.add("s-value", 2, 2, "two", "")
		c.then(&j)
		if got := said(j.ByVersion("s-value", Latest)); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: the latest is %s", name, got)
		}
		if got := said(j.ByID(2, Use{"s", "value"})); got != "two" {
			t.Errorf("%s: id 2 is %s", name, got)
		}
	}
}

func TestClearingRemovesOnlyDeletedVersionsOfItsContext(t *testing.T) {
	t.Parallel()
	var j journal
	j.add(":.x:a-value", 1, 1, "a", `,"deleted":true`)
	j.add(":.x:b-value", 1, 2, "b", "")
	j.add("c-value", 1, 3, "c", `,"deleted":true`)
	j.write(`{"keytype":"CLEAR_SUBJECT","subject":":.x:","magic":0}`, `{"subject":":.x:"}`)
	for topic, want := range map[string]string{"a": "", "b": ":.x:b-value", "c": "c-value"} {
		if got, _ := j.SubjectFor(Use{topic, "value"}); got != want {
			t.Errorf("the subject of %s is %q", topic, got)
		}
	}
}

func TestAReferenceKeepsTheVersionThatItWasRegisteredWith(t *testing.T) {
	t.Parallel()
	var j journal
	j.add("leaf", 1, 1, "old", "")
	j.add("before", 1, 2, "before", refers("leaf"))
	j.hardDelete("before", 1)
	j.hardDelete("leaf", 1)
	j.add("leaf", 1, 3, "new", "")
	j.add("after", 1, 4, "after", refers("leaf"))
	for id, want := range map[int32]string{2: "old", 4: "new"} {
		root, _ := j.ByID(id, Use{})
		if got := said(ResolveReference(&j.Log, root, root.References[0])); got != want {
			t.Errorf("schema %d refers to %s", id, got)
		}
	}
}

func TestThrottlingAndServerErrorsAreRetried(t *testing.T) {
	t.Parallel()
	for failures, want := range map[int32]string{4: "text", 5: "in 5 attempts"} {
		var asked atomic.Int32
		c := serve(t, Access{}, func(w http.ResponseWriter, _ *http.Request) {
			if n := asked.Add(1); n <= failures {
				w.WriteHeader([]int{http.StatusTooManyRequests, http.StatusServiceUnavailable}[n%2])
			}
			_, _ = io.WriteString(w, `{"schema":"text"}`)
		})
		if got := said(c.ByVersion("s", 1)); !strings.HasSuffix(got, want) || asked.Load() != 5 {
			t.Errorf("after %d requests: %s", asked.Load(), got)
		}
	}
	if wait := retryAfter(&http.Response{Header: http.Header{"Retry-After": {"3"}}}); wait != 3*time.Second {
		t.Error(wait)
	}
}

func TestTheRegistryIsNotAskedForADeletedLatestVersion(t *testing.T) {
	t.Parallel()
	c := canned(t, map[string]string{"subjects/s/versions/latest": `{"schema":"live"}`})
	if got := said(c.ByVersion("s", Latest)); got != "live" {
		t.Error(got)
	}
}
