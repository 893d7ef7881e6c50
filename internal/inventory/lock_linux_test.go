package inventory

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestABrokersLockIsSeen(t *testing.T) {
	t.Parallel()
	file, err := os.Create(filepath.Join(t.TempDir(), ".lock"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	before := isLocked(file.Name())
	// A lock of an open file description conflicts within one process too.
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		t.Fatal(err)
	}
	if after := isLocked(file.Name()); before || !after {
		t.Errorf("locked before: %v, after: %v", before, after)
	}
}
