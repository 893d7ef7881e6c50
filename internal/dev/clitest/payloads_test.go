package clitest

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"kseg/cmd"
	"kseg/internal/store"
)

func payloadPath(name string) string { return filepath.Join(root, "testdata", "payloads", name) }

// payloadRegistry serves the schemas of _schemas as a registry would, and counts the requests.
func payloadRegistry(t *testing.T) (url string, requests func() map[string]int) {
	t.Helper()
	answers, subjects := map[string]string{}, []string{}
	for _, r := range jsonOf(t, 0, "record", "dump", payloadPath("data/_schemas-0"), "--grep", `"schema":`) {
		s := parse[row](t, r.bytes("value"))
		subject, byID := s.text("subject"), "/schemas/ids/"+s.text("id")
		if strings.HasPrefix(subject, ":.staging:") {
			byID += "staging"
		}
		answers[byID], answers["/subjects/"+subject+"/versions/"+s.text("version")] = r.text("value"), r.text("value")
		subjects = append(subjects, string(s["subject"]))
	}
	answers["/subjects"] = "[" + strings.Join(subjects, ",") + "]"

	var mutex sync.Mutex
	asked := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := r.URL.Path
		if strings.HasPrefix(r.FormValue("subject"), ":.staging:") {
			path += "staging"
		}
		mutex.Lock()
		defer mutex.Unlock()
		asked[path]++
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if answers[path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, answers[path])
	}))
	t.Cleanup(server.Close)
	return server.URL, func() map[string]int {
		mutex.Lock()
		defer mutex.Unlock()
		return maps.Clone(asked)
	}
}

func TestEveryPoisonRecordIsNamed(t *testing.T) {
	t.Parallel()
	var want []string
	for line := range bytes.Lines(read(t, payloadPath("answers.jsonl"))) {
		if answer := parse[row](t, line); answer["poison"] != nil {
			want = append(want, answer.pick("topic offset"))
		}
	}
	got := jsonOf(t, 0, "record", "dump", payloadPath("data"), "--schemas", payloadPath("data"), "--where", ".decodeError or .trailingBytes")
	same(t, "poison records", column(got, "topic offset"), want)
}

func TestSchemasGiveTheSameRowsFromAnySource(t *testing.T) {
	t.Parallel()
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	check(t, errors.Join(archive.AddFS(os.DirFS(payloadPath("data"))), archive.Close()))
	url, requests := payloadRegistry(t)

	dump := slices.Concat([]string{"dump", "-r", "-o", "json"},
		glob(t, payloadPath("data"), "[acos]*-[0-9]"), glob(t, payloadPath("data"), "p[lr]*-0"), []string{"--schemas"})
	want := kseg(append(dump, payloadPath("data/_schemas-0"), "--jobs", "1")...)
	contains(t, want.stdout, `"value":{"sku":"heron","on_hand":376784,"bin":{"aisle":"sage","shelf":7}},"valueSchemaId":2`)
	for _, source := range []string{write(t, filepath.Join(t.TempDir(), "disk.zip"), zipped.Bytes()), strings.Replace(url, "//", "//ann:s3cret@", 1)} {
		got := kseg(append(dump, source, "--jobs", "4")...)
		same(t, source, got.stdout+got.stderr, want.stdout)
	}
	for path, times := range requests() {
		same(t, "requests for "+path, times, 1)
	}
}

func TestARegistryThatRefusesStopsTheDump(t *testing.T) {
	t.Parallel()
	url, _ := payloadRegistry(t)
	r := kseg("dump", "-r", "-o", "json", payloadPath("data/orders-0"), "--schemas", strings.Replace(url, "//", "//ann:guess@", 1))
	if r.exit != 2 || r.stdout != "" || strings.Contains(r.stderr, "guess") {
		t.Error(r)
	}
	contains(t, r.stderr, url, "401", "KSEG_REGISTRY_USER")
}

func TestDamageInSchemasIsReportedAndAffectsOnlyItsRecords(t *testing.T) {
	t.Parallel()
	schemas := copyTree(t, payloadPath("data/_schemas-0"), filepath.Join(t.TempDir(), "_schemas-0"))
	edit(t, glob(t, schemas, "*.log")[0], func(b []byte) []byte {
		b[bytes.Index(b, []byte("on_hand"))] ^= 1
		return b
	})
	r := kseg("dump", "-o", "json", "--undecodable", payloadPath("data/orders-0"), payloadPath("data/stock-0"), "--schemas", schemas)
	same(t, "exit code", r.exit, 1)
	same(t, "undecodable records", column(r.rows(t, "record", "finding"), "topic"), slices.Repeat([]string{"stock"}, 8))
	contains(t, r.stderr, schemas+" is damaged or incomplete")
}

func TestSchemaFlagsThatDoNotFitAreRefused(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]string{
		"--value-format avro":                   "--value-format avro needs the schema",
		"--key-type Key":                        "--key-type Key needs the schema",
		"--value-type Order --value-format hex": "--value-type has no use with --value-format hex",
		"--schemas registry:8081":               "begins with http://",
	} {
		r := kseg(append([]string{"dump", "-r", payloadPath("data/stock-0")}, strings.Fields(flags)...)...)
		same(t, flags, r.exit, 2)
		contains(t, r.stderr, want)
	}
}

func TestAMistypedRegistryURLShowsNoPassword(t *testing.T) {
	t.Parallel()
	url, _ := payloadRegistry(t)
	host := strings.TrimPrefix(url, "http://")
	for _, form := range []string{
		"ann:guess@HOST", "guess@HOST", "ann:guess@HOST/base", "ann:a/guess@HOST", "//ann:guess@HOST", "http:/ann:guess@HOST", "http//ann:guess@HOST",
		"http:ann:guess@HOST", "htp://ann:guess@HOST", " http://ann:guess@HOST", "http:///ann:guess@HOST", "http://ann:guess%@HOST", "ann:guess%40HOST",
		"http://HOST/guess@HOST", "http://HOST#guess@HOST", "http://HOST?guess@HOST", "HOST?token=guess", "http://HOST?token=guess", "s3://ann:guess@HOST",
	} {
		r := kseg("dump", "-r", payloadPath("data/orders-0"), "--schemas", strings.ReplaceAll(form, "HOST", host))
		if r.exit != 2 || strings.Contains(r.stdout+r.stderr, "guess") {
			t.Error(r)
		}
	}
}

// forbidding is a disk on which one file or directory has mode 000, even for root.
type forbidding struct {
	store.Local
	path string
}

func (f forbidding) List(ctx context.Context, dir string) ([]store.Entry, error) {
	if dir == f.path {
		return nil, fs.ErrPermission
	}
	return f.Local.List(ctx, dir)
}

func (f forbidding) Open(ctx context.Context, path string) (store.File, error) {
	if path == f.path {
		return nil, fs.ErrPermission
	}
	return f.Local.Open(ctx, path)
}

func TestUnreadableSchemasAreNotAbsent(t *testing.T) {
	t.Parallel()
	nodes, files := t.TempDir(), copyTree(t, payloadPath("schemas"), filepath.Join(t.TempDir(), "schemas"))
	copyTree(t, payloadPath("data/_schemas-0"), filepath.Join(nodes, "1", "_schemas-0"))
	replica := copyTree(t, payloadPath("data/_schemas-0"), filepath.Join(nodes, "2", "_schemas-0"))
	other := copyTree(t, payloadPath("data/stock-0"), filepath.Join(nodes, "2", "stock-0"))
	more := copyTree(t, payloadPath("schemas"), filepath.Join(t.TempDir(), "more"))
	check(t, os.Mkdir(filepath.Join(more, "v2"), 0o755))
	logs := glob(t, replica, "*.log")
	framed := []string{payloadPath("data/stock-0"), "--schemas", nodes}
	unframed := []string{payloadPath("data/raw-proto-0"), "--value-format", "protobuf", "--value-type", "Report", "--schemas"}
	for _, c := range []struct {
		forbidden string
		args      []string
		exit      int
	}{
		{replica, framed, 2}, {filepath.Dir(replica), framed, 2}, {logs[len(logs)-1], framed, 2}, {other, framed, 2},
		{write(t, filepath.Join(files, "more.proto"), nil), append(unframed, files), 2}, {filepath.Join(more, "v2"), append(unframed, more), 2},
	} {
		var stderr bytes.Buffer
		exit := cmd.Run(t.Context(), append([]string{"kseg", "dump", "-r"}, c.args...), cmd.Streams{Out: io.Discard, Err: &stderr, Disk: forbidding{path: c.forbidden}})
		if exit != c.exit || strings.Contains(stderr.String(), c.forbidden+": permission denied") != (c.exit == 2) {
			t.Errorf("with %s unreadable: exit %d, %s", c.forbidden, exit, &stderr)
		}
	}
}

func TestFieldsThatAProtobufSchemaLacksAreCounted(t *testing.T) {
	t.Parallel()
	dump := func(schemas string) result {
		return kseg("dump", payloadPath("data/raw-proto-0"), "--value-format", "protobuf", "--value-type", "Report", "--schemas", schemas)
	}
	older := write(t, filepath.Join(t.TempDir(), "older.proto"), []byte(`syntax = "proto3"; message Report { string device_id = 1; }`))
	contains(t, dump(older).stderr, "the Protobuf schema lacks fields of")
	same(t, "with the producer's schema", dump(payloadPath("schemas")).stderr, "")
}
