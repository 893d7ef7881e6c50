package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAHugePartIsRefusedBeforeItIsRead(t *testing.T) {
	dir, name := t.TempDir(), PartFile(1)
	path := filepath.Join(dir, name)
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	// A file of zeros has the checksum of an empty one.
	for size, wantErr := range map[int64]bool{1 << 10: false, maxPartBytes + 1: true} {
		if err := os.Truncate(path, size); err != nil {
			t.Fatal(err)
		}
		data, err := (&Cluster{Files: map[string]*Content{name: {File, size, "00000000"}}}).ReadPart(t.Context(), dir, 1)
		if wantErr && (err == nil || !strings.Contains(err.Error(), path+": holds over")) || !wantErr && int64(len(data)) != size {
			t.Errorf("a part of %d bytes gave %d bytes, and %v", size, len(data), err)
		}
	}
}
