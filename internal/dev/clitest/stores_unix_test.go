//go:build unix

package clitest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"kseg/internal/dev/packtest"
)

func TestAKilledRunLeavesNoTemporaryFile(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	command := exec.Command("kseg", "verify", "-")
	command.Env = append(os.Environ(), "TMPDIR="+temporary)
	stdin, err := command.StdinPipe()
	check(t, err)
	check(t, command.Start())
	// A pipe holds far less than this, so most of it has been extracted when the write returns.
	tar := packtest.Tar(packtest.Tree("", corpus)...)
	_, err = stdin.Write(tar[:len(tar)/2])
	check(t, err)
	same(t, "names while it runs", len(glob(t, temporary, "*")), 0)
	check(t, command.Process.Kill())
	same(t, "killed", command.Wait() != nil, true)
	same(t, "names after it", len(glob(t, temporary, "*")), 0)
}

func TestOnlyACompressedTarNeedsATemporaryDirectory(t *testing.T) {
	t.Parallel()
	dir, members := t.TempDir(), packtest.Tree("orders-0/", filepath.Join(corpus, rolled))
	write(t, filepath.Join(dir, "a.tar"), packtest.Tar(members...))
	write(t, filepath.Join(dir, "a.zip"), packtest.Zip(8, members...))
	write(t, filepath.Join(dir, "a.tgz"), packtest.Compress("gzip", packtest.Tar(members...)))
	same(t, "in place", shell(t, dir, "TMPDIR=missing kseg stats a.tar ./a.zip/orders-0").exit, 0)
	same(t, "through a named pipe", shell(t, dir, "mkfifo pipe; cat a.tgz >pipe & kseg stats pipe/orders-0").exit, 0)
	r := shell(t, dir, "TMPDIR=missing kseg stats a.tgz")
	same(t, "exit code", r.exit, 2)
	contains(t, r.stderr, "a.tgz: cannot be extracted", "set TMPDIR")
}
