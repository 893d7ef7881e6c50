// Package starts holds the cases in testdata/starts: edits to a healthy log
// directory, and what a real broker did when it was started on the result.
package starts

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Case is one altered log directory.
type Case struct {
	Name string
	// From is the directory of testdata/corpus that was copied.
	From  string
	Edits []Edit
	// Starts says that the broker came up and stayed up. If not, Error is the first that it logged.
	Starts bool
	Error  string
	// Served has the user partitions that differ from those of the case "healthy",
	// which has them all. nil stands for a topic that no longer exists.
	Served map[string]*Served
}

// Served is what consumers got of a partition.
type Served struct {
	Start, End int64
	// Records and Committed count what each isolation level got before its first error.
	Records, Committed int64
}

// UnmarshalJSON reads the four numbers from an array.
func (s *Served) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, &[]*int64{&s.Start, &s.End, &s.Records, &s.Committed})
}

// Edit is one change to a file or folder.
type Edit struct {
	Op, Path, To, Text, Hex string
	Position, Length, Size  int64
}

// Load reads every case below the testdata folder.
func Load(testdata string) ([]Case, error) {
	paths, err := filepath.Glob(filepath.Join(testdata, "starts", "*.jsonl"))
	if err != nil {
		return nil, err
	}
	var cases []Case
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(text) {
			var c Case
			if err := json.Unmarshal(line, &c); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			cases = append(cases, c)
		}
	}
	return cases, nil
}

// Make writes the case's log directory as dir.
func (c Case) Make(testdata, dir string) error {
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(testdata, "corpus", c.From))); err != nil {
		return err
	}
	for _, edit := range c.Edits {
		if err := edit.Apply(dir); err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	return nil
}

// Apply makes the change in the log directory dir.
func (e Edit) Apply(dir string) error {
	path := filepath.Join(dir, e.Path)
	switch e.Op {
	case "remove":
		return os.RemoveAll(path)
	case "mkdir":
		return os.Mkdir(path, 0o750)
	case "move":
		return os.Rename(path, filepath.Join(dir, e.To))
	case "copy":
		return copyAll(path, filepath.Join(dir, e.To))
	case "text":
		return os.WriteFile(path, []byte(e.Text), 0o600)
	case "resize":
		return os.Truncate(path, e.Size)
	case "zero":
		return overwrite(path, e.Position, make([]byte, e.Length))
	case "write":
		data, err := hex.DecodeString(e.Hex)
		if err != nil {
			return err
		}
		return overwrite(path, e.Position, data)
	}
	return fmt.Errorf("unknown edit %q", e.Op)
}

func copyAll(from, to string) error {
	if info, err := os.Stat(from); err == nil && info.IsDir() {
		return os.CopyFS(to, os.DirFS(from))
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}

func overwrite(path string, position int64, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err := file.WriteAt(data, position); err != nil {
		_ = file.Close() // The write's error says more.
		return err
	}
	return file.Close()
}

// Undo makes dir the healthy directory again, which is quicker than a new copy.
func (c Case) Undo(testdata, dir string) error {
	for _, edit := range c.Edits {
		for _, path := range []string{edit.Path, edit.To} {
			top, _, _ := strings.Cut(path, "/")
			if top == "" {
				continue
			}
			if err := os.RemoveAll(filepath.Join(dir, top)); err != nil {
				return err
			}
			if err := copyAll(filepath.Join(testdata, "corpus", c.From, top), filepath.Join(dir, top)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
