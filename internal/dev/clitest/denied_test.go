package clitest

import (
	"bytes"
	"context"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"

	"kseg/cmd"
	"kseg/internal/store"
)

// deniedStore refuses to open one file, as if its mode were 000.
type deniedStore struct {
	store.Local
	path  string
	tried atomic.Bool
}

func (s *deniedStore) Open(ctx context.Context, path string) (store.File, error) {
	if path != s.path {
		return s.Local.Open(ctx, path)
	}
	s.tried.Store(true)
	return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrPermission}
}

// A file that only saves time may be ignored. Any other that cannot be read must be named, with exit code 2.
func TestAFileThatCannotBeReadIsNotTakenForAbsent(t *testing.T) {
	t.Parallel()
	node := stateDisks("node-1", "data")
	for _, words := range []string{"topics", "cluster --history", "groups", "groups --group shop-billing", "stats --retention --cleaner --now " + now} {
		args := append(strings.Fields(words), node, "-o", "json")
		want, failures := kseg(args...), 0
		for _, pattern := range []string{"*-checkpoint", "meta.properties", "__c*/*", "views-1/*", "shop.ledger-1/*"} {
			for _, path := range glob(t, node, pattern) {
				var stdout, stderr bytes.Buffer
				disk := &deniedStore{path: path}
				exit := cmd.Run(t.Context(), append([]string{"kseg"}, args...), cmd.Streams{Out: &stdout, Err: &stderr, Disk: disk})
				optional := !strings.HasSuffix(path, ".log") && !strings.HasSuffix(path, "quorum-state") && !strings.HasSuffix(path, ".checkpoint")
				switch {
				case exit == 2 && strings.Contains(stderr.String(), path+": permission denied"):
					failures++
				case stdout.String() != want.stdout || disk.tried.Load() && !optional:
					t.Errorf("kseg %s without %s: exit %d, %s", words, path, exit, &stderr)
				}
			}
		}
		same(t, words+" needs some files", failures >= 3, true)
	}
}
