package registry

import (
	"crypto/md5"
	"fmt"
	"strings"
	"testing"
)

// journal writes records as a registry does.
type journal struct {
	Log
	next int64
}

func schemaKey(subject string, version int) []byte {
	return fmt.Appendf(nil, `{"keytype":"SCHEMA","subject":%q,"version":%d,"magic":1}`, subject, version)
}

func (j *journal) add(subject string, version, id int, text, more string) {
	value := fmt.Appendf(nil, `{"subject":%q,"version":%d,"id":%d,"schema":%q%s}`, subject, version, id, text, more)
	j.next++
	if err := j.Apply(j.next, schemaKey(subject, version), value); err != nil {
		panic(err)
	}
}

func (j *journal) hardDelete(subject string, version int) {
	j.next++
	_ = j.Apply(j.next, schemaKey(subject, version), nil)
}

func refers(subject string) string {
	return fmt.Sprintf(`,"references":[{"name":%q,"subject":%q,"version":1}]`, subject, subject)
}

// said is a schema's text, or the error.
func said(s *Schema, err error) string {
	if err != nil {
		return err.Error()
	}
	return s.Text
}

func TestAnIDIsLookedForInTheTopicsContext(t *testing.T) {
	t.Parallel()
	var j journal
	j.add("a-value", 1, 1, "default 1", "")
	j.add(":.x:b-value", 1, 1, "x 1", "")
	j.add(":.y:c-com.example.Event", 1, 1, "y 1", "")
	j.add(":.x:a-value", 1, 2, "x 2", "")
	j.add(":.y:other", 1, 2, "y 2", "")
	j.add(":.y:other", 2, 3, "y 3", "")
	j.add("soft-value", 1, 4, "soft", `,"deleted":true`)
	j.add("hard-value", 1, 5, "hard", "")
	j.add("hard-value", 2, 6, "shared", "")
	j.add("kept-value", 1, 6, "shared", "")
	j.hardDelete("hard-value", 1)
	j.hardDelete("hard-value", 2)
	for _, c := range []struct {
		topic string
		id    int32
		want  string
	}{
		{"a", 1, "default 1"}, {"b", 1, "x 1"}, {"c", 1, "y 1"}, {"d", 1, "default 1"},
		{"a", 2, "x 2"}, {"b", 2, "x 2"}, {"d", 3, "y 3"},
		{"d", 2, "id 2 is one schema in the context .x and another in .y, and this topic has a subject in neither, or in both"},
		{"soft", 4, "soft"}, {"hard", 6, "shared"},
		{"hard", 5, "hard"},
		{"a", 7, "schema 7 is not in _schemas"},
	} {
		if got := said(j.ByID(c.id, Use{c.topic, "value"})); got != c.want {
			t.Errorf("%v: %s", c, got)
		}
	}
	for topic, want := range map[string]string{"a": "a-value", "b": ":.x:b-value", "soft": "soft-value", "hard": ""} {
		if got, _ := j.SubjectFor(Use{topic, "value"}); got != want {
			t.Errorf("the subject of %s is %q", topic, got)
		}
	}
}

func TestAnOlderCopyFillsInAndUndoesNothing(t *testing.T) {
	t.Parallel()
	j := journal{next: 10}
	j.add("s", 1, 1, "new", "")
	j.next = 0
	j.add("s", 1, 1, "old", "")
	j.add("s", 2, 2, "only here", "")
	if got := said(j.ByVersion("s", 1)) + ", " + said(j.ByVersion(":.:s", Latest)); got != "new, only here" {
		t.Error(got)
	}
}

func TestGUIDsCoverReferencesMetadataAndRules(t *testing.T) {
	t.Parallel()
	// What is hashed is spelt out from the registry's updateHash methods.
	for more, hashed := range map[string]string{
		``:                                     "T",
		refers("r"):                            "Trr\x00\x00\x00\x01",
		`,"metadata":{},"ruleSet":{}`:          "T\x01\x01",
		`,"metadata":null,"schemaType":"JSON"`: "T",
		`,"metadata":{"tags":{"p":["z","y"],"o":["x"]},"properties":{"\uff21":"2","\ud83d\ude9a":"1"},"sensitive":["b","a"]}`: "T\x01oxpyz🚚1Ａ2ab",
		`,"ruleSet":{"domainRules":[{"name":"n","doc":"d","kind":"CONDITION","mode":"WRITE","type":"CEL","tags":["t"],"params":{"k":"v"},
			"expr":"e","onSuccess":"s","onFailure":"f","disabled":true}],"migrationRules":[{"name":"m"}],"enableAt":"ALL"}`: "T\x01mTRANSFORMWRITEREADndCONDITIONWRITECELtkvesf\x01ALL",
		`,"md5":"ye6QJVzcHvXyRzFwZedBEQ=="`: "stored",
	} {
		var j journal
		j.add("s", 1, 1, "T", more)
		if got := said(j.ByGUID(md5.Sum([]byte(hashed)))); got != "T" {
			t.Errorf("%s: %s", more, got)
		}
	}
}

func TestReferences(t *testing.T) {
	t.Parallel()
	var j journal
	j.add("leaf", 1, 1, "default leaf", "")
	j.add(":.x:leaf", 1, 1, "x leaf", "")
	j.add(":.x:own", 1, 2, "", refers("leaf"))
	j.add(":.x:across", 1, 3, "", refers(":.:leaf"))
	j.add("self", 1, 2, "", refers("self"))
	j.add("orphan", 1, 3, "", refers("gone"))
	for i := range maxReferences + 2 {
		j.add(fmt.Sprint("chain", i), 1, 10+i, "", refers(fmt.Sprint("chain", i+1)))
	}
	for subject, want := range map[string]string{
		":.x:own": "x leaf", ":.x:across": "default leaf", "self": "is circular",
		"orphan": "version 1 of gone is not in _schemas", "chain0": "limit of 1000 references",
	} {
		root, _ := j.ByVersion(subject, 1)
		all, err := Referenced(&j.Log, root)
		if got := said(append(all, NamedSchema{})[0].Schema, err); !strings.Contains(got, want) {
			t.Errorf("%s: %s", subject, got)
		}
	}
}

func FuzzLog(f *testing.F) {
	f.Add(schemaKey(":.x:a-value", 1), []byte(`{"id":1,"schema":"x","metadata":{"tags":{"a":["b"]}},"md5":"00"`+refers("a-value")+`}`))
	f.Add([]byte(`{"keytype":"NOOP"}`), []byte(`{"id":"1"}`))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		var j journal
		j.add("good-value", 1, -77, "good", "")
		if err := j.Apply(0, key, value); err != nil && j.Len() != 1 {
			t.Errorf("a record was refused with %v, and kept", err)
		}
		if s, err := j.ByID(1, Use{"a", "value"}); err == nil {
			_, _ = Referenced(&j.Log, s)
		}
		if got := said(j.ByGUID(md5.Sum([]byte("good")))); got != "good" {
			t.Errorf("another schema is affected: %s", got)
		}
	})
}
