package store_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"kseg/internal/dev/faulty"
	"kseg/internal/store"
)

func folderWith(t *testing.T, name string, size int) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), make([]byte, size), 0o644); err != nil {
		t.Fatal(err)
	}
	return dir
}

// The clock here is synctest's, which moves only while everything waits.
func TestFilesAndStandardInputShareOneRate(t *testing.T) {
	t.Parallel()
	path := filepath.Join(folderWith(t, "log", 30_000), "log")
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		tree, start := store.NewTree(store.Local{}), time.Now()
		tree.Meter.SetRateLimit(1000)
		file, err := tree.Open(ctx, path)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close() //nolint:errcheck // It was only read.
		go func() { _, _ = io.Copy(io.Discard, tree.SetStdin(ctx, strings.NewReader(strings.Repeat("x", 10_000)))) }()
		if n, _ := file.ReadAt(make([]byte, 1<<20), 0); n != 30_000 || time.Since(start).Round(time.Second) != 40*time.Second {
			t.Errorf("%d bytes took %v", n, time.Since(start))
		}
		time.AfterFunc(time.Second, cancel)
		if _, err := file.ReadAt(make([]byte, 20_000), 0); !errors.Is(err, context.Canceled) {
			t.Errorf("a slowed read outlived its context: %v", err)
		}
	})
}

func TestTheMeterRemembersAFailureButNotAnAbsence(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, "log", 1)
	tree := store.NewTree(faulty.Store{Store: store.Local{}, Fault: &faulty.Fault{N: 3}})
	for _, name := range []string{"missing", "log/below"} {
		if _, err := tree.Stat(t.Context(), store.Join(dir, name)); err == nil || tree.Meter.FirstFailure() != nil {
			t.Errorf("%s: %v, %v", name, err, tree.Meter.FirstFailure())
		}
	}
	_, _ = tree.Stat(t.Context(), dir)
	if failure := tree.Meter.FirstFailure(); failure == nil || failure.Path != dir || !errors.Is(failure, faulty.ErrInjected) {
		t.Errorf("got %v", failure)
	}
}

// named is a store in which every path is a file of that name.
type named struct {
	store.Local
	name string
}

func (n named) Stat(context.Context, string) (fs.FileInfo, error) {
	return store.NewInfo(n.name, 0, 0, time.Time{}), nil
}

func TestAPathBelongsToTheLastMountAboveIt(t *testing.T) {
	t.Parallel()
	tree := store.NewTree(named{name: "disk"})
	tree.Mount("s3://b", named{name: "bucket"})
	tree.Mount("s3://b/a.tar", named{name: "tar"})
	for path, want := range map[string]string{
		"s3://b": "bucket", "s3://b/": "bucket", "s3://bb/x": "disk", "s3://b/a.tar": "tar", "s3://b/a.tar/x": "tar", "s3://b/a.tar.gz": "bucket",
	} {
		if info, _ := tree.Stat(t.Context(), path); info.Name() != want {
			t.Errorf("%s went to the %s", path, info.Name())
		}
	}
}

func TestAURLKeepsItsTwoSlashes(t *testing.T) {
	t.Parallel()
	for got, want := range map[string]string{
		store.Parent("s3://b/p/orders-0/"): "s3://b/p", store.Parent("s3://c"): "s3://c", store.Join("s3://b/", "p-0"): "s3://b/p-0",
		store.RealPath("s3://b/p/../q/"): "s3://b/q",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if store.IsURL("./odd://name") {
		t.Error("a local name was taken for a URL")
	}
}
