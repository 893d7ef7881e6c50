package overlay

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"kseg/internal/store"
)

func newOverlay(t *testing.T) (*Store, func(string) string) {
	t.Helper()
	root := t.TempDir()
	if err := os.CopyFS(root, fstest.MapFS{"a/1": {Data: []byte("0123456789")}, "a/2": {Data: []byte("two")}, "b/3": {}, "c/4": {}}); err != nil {
		t.Fatal(err)
	}
	return New(store.Local{}), func(name string) string { return filepath.Join(root, name) }
}

func contents(t *testing.T, s *Store, dir, prefix string, into map[string]string) {
	t.Helper()
	entries, err := s.List(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.Dir {
			contents(t, s, store.Join(dir, entry.Name), prefix+entry.Name+"/", into)
			continue
		}
		file, err := s.Open(t.Context(), store.Join(dir, entry.Name))
		if err != nil {
			t.Fatal(err)
		}
		data, err := io.ReadAll(io.NewSectionReader(file, 0, file.Info().Size()))
		if err = errors.Join(err, iotest.TestReader(io.NewSectionReader(file, 0, file.Info().Size()), data), file.Close()); err != nil {
			t.Fatal(err)
		}
		into[prefix+entry.Name] = string(data)
	}
}

func TestTheOverlayShowsItsChanges(t *testing.T) {
	t.Parallel()
	s, path := newOverlay(t)
	spliced := &Content{Source: s.Source(path("a/1"))}
	spliced.AppendRange(0, 2)
	spliced.AppendRange(2, 1)
	spliced.Append([]byte("new"))
	spliced.AppendRange(8, 2)
	s.Write(path("a/1"), spliced)
	again := &Content{Source: s.Source(path("a/1"))}
	again.AppendRange(2, 5)
	s.Rename(path("a"), path("b"))
	s.Rename(path("b/2"), path("b/5"))
	s.Mkdir(path("c"))
	s.Write(path("c/6"), again)

	got := map[string]string{}
	contents(t, s, path("."), "", got)
	if diff := cmp.Diff(map[string]string{"b/1": "012new89", "b/5": "two", "c/6": "2new8"}, got); diff != "" {
		t.Error(diff)
	}
	for _, name := range []string{"a", "a/1", "b/2", "b/3", "c/4"} {
		if _, err := s.Stat(t.Context(), path(name)); !errors.Is(err, fs.ErrNotExist) || !s.Changed(path(name)) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if data, _ := os.ReadFile(path("a/1")); string(data) != "0123456789" {
		t.Errorf("the disk has %q", data)
	}
}

func TestASourceThatShrinksIsNoShorterFile(t *testing.T) {
	t.Parallel()
	s, path := newOverlay(t)
	content := &Content{Source: s.Source(path("a/2"))}
	content.AppendRange(0, 9)
	file, err := content.Open(t.Context(), "x")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := file.ReadAt(make([]byte, 9), 0); !errors.Is(errors.Join(err, file.Close()), io.ErrUnexpectedEOF) {
		t.Errorf("the error is %v", err)
	}
}
