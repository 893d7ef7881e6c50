//go:build unix

package clitest

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

// shell runs a command line in which kseg is a real process.
func shell(t *testing.T, dir, script string) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	// A hang is then a failure of its own test, and not of the whole run.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "sh", "-c", script)
	command.WaitDelay = time.Second
	command.Dir, command.Stdout, command.Stderr = dir, &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return result{[]string{script}, stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func TestAClosedPipeEndsTheRunSilently(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"kseg dump -r -o json .", "trap '' PIPE; kseg dump -r ."} {
		r := shell(t, filepath.Join(corpus, "kafka-4.3/orders-0"), command+" | head -n 1")
		same(t, command, r.stderr, "")
		same(t, "lines", strings.Count(r.stdout, "\n"), 1)
	}
}

func TestAFailedWriteIsExitTwo(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this system has no /dev/full")
	}
	for _, command := range []string{
		"dump .", "dump -r -o json .", "verify .", "find . --offset 1", "explain . --offset 1", "stats .", "txn . -o json", "diff . .",
		"salvage . --dry-run", "dump-log --files 00000000000000000000.log", "--help", "--version",
	} {
		r := shell(t, filepath.Join(corpus, small), "kseg "+command+" >/dev/full")
		same(t, command, r.exit, 2)
		contains(t, r.stderr, "standard output: no space left")
	}
}

func TestSalvageLeavesNothingWhenAWriteFails(t *testing.T) {
	parent := t.TempDir()
	// The limit lets the first segment through, and stops the second half way.
	r := shell(t, parent, "ulimit -f 8; kseg salvage "+filepath.Join(corpus, payments)+" --to new")
	same(t, "exit code", r.exit, 2)
	contains(t, r.stderr, "new: cannot be written", "file too large")
	left, err := os.ReadDir(parent)
	check(t, err)
	same(t, "entries left", len(left), 0)
}

func TestOutputStreamsAndCtrlCIsNotSuccess(t *testing.T) {
	t.Parallel()
	log := read(t, logtest.Path(filepath.Join(corpus, rolled), 126, ".log"))
	for _, name := range []string{"dump", "verify"} {
		var stderr bytes.Buffer
		command := exec.CommandContext(t.Context(), "kseg", name, "-", "-o", "json")
		command.Stderr = &stderr
		stdin, err := command.StdinPipe()
		check(t, err)
		stdout, err := command.StdoutPipe()
		check(t, err)
		check(t, command.Start())
		lines := bufio.NewReader(stdout)
		if name == "dump" {
			_, err = stdin.Write(log[:format.ParseFrame(log).Size])
			check(t, err)
			first, err := lines.ReadBytes('\n')
			check(t, err)
			same(t, "the first batch, while the input is still open", parse[row](t, first).text("baseOffset"), "126")
		} else {
			// A pipe does not hold this much, so the process is reading once it is written.
			_, err = stdin.Write(slices.Concat(log, make([]byte, 4<<20)))
			check(t, err)
		}
		check(t, command.Process.Signal(syscall.SIGINT))
		rest, err := io.ReadAll(lines)
		check(t, err)
		same(t, "it fails", command.Wait() != nil, true)
		same(t, "exit code", command.ProcessState.ExitCode(), 130)
		same(t, "output after Ctrl-C", string(rest), "")
		contains(t, stderr.String(), "interrupted")
	}
}

func TestCtrlCEndsFollowingQuietly(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "t-0")
	write(t, logtest.Path(dir, 0, ".log"), letters(0, "a"))
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), "kseg", "dump", dir, "--follow", "-f", `%s\n`)
	command.Stderr = &stderr
	stdout, err := command.StdoutPipe()
	check(t, err)
	check(t, command.Start())
	first, err := bufio.NewReader(stdout).ReadString('\n')
	check(t, err)
	same(t, "the record", first, "a\n")
	check(t, command.Process.Signal(syscall.SIGINT))
	same(t, "how it ends", fmt.Sprint(command.Wait()), "exit status 130")
	same(t, "standard error", stderr.String(), "")
}

func TestManyPartitionsNeedFewOpenFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for i := range 400 {
		check(t, logtest.WriteBatches(filepath.Join(dir, fmt.Sprint("t-", i)), 0, logtest.Simple(2, 0, "v")))
	}
	for _, command := range []string{"verify .", "dump .", "stats .", "txn .", "diff . .", "find . --offset 0"} {
		if r := shell(t, dir, "ulimit -n 48; kseg "+command+" --jobs 8"); r.exit != 0 {
			t.Errorf("%v", r)
		}
	}
}

func TestPipesAreReadWhenNamedAndNeverWaitedOnOtherwise(t *testing.T) {
	t.Parallel()
	dir := copyOf(t, small)
	r := shell(t, dir, "mkfifo pipe; cat 00000000000000000000.log >pipe & kseg dump -o json pipe")
	same(t, "batches", len(r.rows(t, "batch")), 17)
	r = shell(t, dir, "mkfifo 00000000000000000099.log; kseg verify .")
	same(t, "exit code", r.exit, 2)
	contains(t, r.stderr, "99.log: is not a regular file")
}
