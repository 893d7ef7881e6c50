package clitest

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/testscript"

	"kseg/cmd"
)

// now is later than every timestamp in the corpus, whatever this machine's clock says.
const now = "2027-01-01"

var (
	root, _ = filepath.Abs("../../..")
	corpus  = filepath.Join(root, "testdata", "corpus")
	damaged = filepath.Join(root, "testdata", "damaged")
)

// TestMain also puts this test binary on the PATH, as kseg.
func TestMain(m *testing.M) {
	for _, name := range []string{"COLUMNS", "NO_COLOR"} {
		if filepath.Base(os.Args[0]) == "kseg" {
			break
		}
		if err := os.Unsetenv(name); err != nil {
			panic(err)
		}
	}
	main := func() { os.Exit(cmd.Main(os.Args)) }
	testscript.Main(m, map[string]func(){"kseg": main, "kafka-dump-log.sh": main})
}

// tester is what *testing.T and *rapid.T have in common.
type tester interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

type result struct {
	args           []string
	stdout, stderr string
	exit           int
}

func kseg(args ...string) result { return ksegFed(strings.NewReader(""), args...) }

func ksegFed(stdin io.Reader, args ...string) result {
	var stdout, stderr bytes.Buffer
	exit := cmd.Run(context.Background(), append([]string{"kseg"}, args...), cmd.Streams{In: stdin, Out: &stdout, Err: &stderr})
	return result{args, stdout.String(), stderr.String(), exit}
}

func (r result) String() string {
	return fmt.Sprintf("kseg %s: exit %d\n%.3000s%s", strings.Join(r.args, " "), r.exit, r.stdout, r.stderr)
}

// row is a line of JSON, with each value as it was written.
type row map[string]json.RawMessage

func (r result) rows(t tester, kinds ...string) []row {
	t.Helper()
	var rows []row
	for line := range strings.Lines(r.stdout) {
		parsed := parse[row](t, []byte(line))
		for _, kind := range kinds {
			if parsed.text("type") == kind {
				rows = append(rows, parsed)
			}
		}
	}
	return rows
}

// jsonOf runs a command that must exit with the given code, and returns its rows of some kinds.
func jsonOf(t tester, exit int, kinds string, args ...string) []row {
	t.Helper()
	r := kseg(append(args, "-o", "json")...)
	if r.exit != exit {
		t.Fatalf("want exit %d from %v", exit, r)
	}
	return r.rows(t, strings.Fields(kinds)...)
}

func parse[T row | []row | []int64 | recordedRun](t tester, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return value
}

// text is a string without its quotes, or any other value as it was written.
func (r row) text(name string) string {
	text := string(r[name])
	if strings.HasPrefix(text, `"`) && json.Unmarshal(r[name], &text) != nil {
		return "unparsable"
	}
	return text
}

func (r row) int(name string) (n int64) {
	if string(r[name]) == "null" || json.Unmarshal(r[name], &n) != nil {
		return -1
	}
	return n
}

// bytes undoes the encoding of a key or value.
func (r row) bytes(name string) []byte {
	if string(r[name]) == "null" {
		return nil
	}
	if r.text(name+"Encoding") == "base64" {
		data, _ := base64.StdEncoding.DecodeString(r.text(name))
		return data
	}
	return []byte(r.text(name))
}

// pick joins some fields of a row, for comparing.
func (r row) pick(names string) string {
	var values []string
	for name := range strings.FieldsSeq(names) {
		values = append(values, r.text(name))
	}
	return strings.Join(values, " ")
}

func column(rows []row, names string) []string {
	values := []string{}
	for _, r := range rows {
		values = append(values, r.pick(names))
	}
	return values
}

func same[T string | int | int64 | bool | []string | []byte | map[string]string](t tester, what string, got, want T) {
	t.Helper()
	if !cmp.Equal(want, got) {
		t.Errorf("%s (-want +got):\n%.2500s", what, cmp.Diff(want, got))
	}
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func read(t tester, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

// write leaves the file with an old time, so that it is not taken for one in use.
func write(t tester, path string, data []byte) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, data, 0o644))
	old := time.Now().Add(-time.Hour)
	check(t, os.Chtimes(path, old, old))
	return path
}

func edit(t tester, path string, change func([]byte) []byte) {
	t.Helper()
	write(t, path, change(read(t, path)))
}

func glob(t tester, parts ...string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(parts...))
	check(t, err)
	return paths
}

func remove(t tester, parts ...string) {
	t.Helper()
	for _, path := range glob(t, parts...) {
		check(t, os.RemoveAll(path))
	}
}

// contents maps each file below dir to its bytes.
func contents(t tester, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[path[len(dir):]] = string(read(t, path))
		}
		return err
	}))
	return files
}

func copyTree(t tester, from, to string) string {
	t.Helper()
	for name, data := range contents(t, from) {
		write(t, to+name, []byte(data))
	}
	return to
}

// copyOf copies one of the corpus's partitions, without its log directory.
func copyOf(t *testing.T, partition string) string {
	t.Helper()
	return copyTree(t, filepath.Join(corpus, partition), filepath.Join(t.TempDir(), filepath.Base(partition)))
}

// copyWithContext copies a partition with the files of its log directory.
func copyWithContext(t *testing.T, partition string) string {
	t.Helper()
	dir := copyOf(t, partition)
	for _, path := range glob(t, corpus, filepath.Dir(partition), "*") {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			write(t, filepath.Join(dir, "..", filepath.Base(path)), read(t, path))
		}
	}
	return dir
}

// livePartitions lists the corpus's partition directories.
func livePartitions(t tester) []string {
	t.Helper()
	return glob(t, corpus, "*", "*-[0-9]")
}

func contains(t tester, text string, parts ...string) {
	t.Helper()
	// Tables wrap their sentences.
	flat := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(flat, part) {
			t.Errorf("%q is not in:\n%.2500s", part, text)
		}
	}
}
