package clitest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"kseg/internal/dev/logtest"
)

// onTerminal runs a command line whose standard output is a terminal of 80 columns, and strips the colours.
func onTerminal(t *testing.T, dir, script string) result {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)
	defer master.Close()
	fd := int(master.Fd())
	check(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	check(t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	check(t, err)

	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), "sh", "-c", script)
	command.Dir, command.Stdout, command.Stderr = dir, terminal, &stderr
	command.WaitDelay = time.Second
	check(t, command.Start())
	check(t, terminal.Close())
	stdout, _ := io.ReadAll(master) // Linux ends it with EIO.
	_ = command.Wait()              // The exit code is the result.
	text := regexp.MustCompile(`\x1b\[[\d;]*m|\r`).ReplaceAllString(string(stdout), "")
	return result{[]string{script}, text, stderr.String(), command.ProcessState.ExitCode()}
}

func TestOnlyATerminalOrAWidthCutsACell(t *testing.T) {
	t.Parallel()
	dir, batch := filepath.Join(t.TempDir(), "wide-0"), logtest.Simple(2, 0, strings.Repeat("v", 5000)+"kettle")
	record := &batch.Records[0]
	record.Key, record.Headers = []byte(strings.Repeat("k", 2000)), []logtest.Header{{Key: "h", Value: []byte(strings.Repeat("x", 300))}}
	check(t, logtest.WriteBatches(dir, 0, batch))
	for _, command := range []string{"kseg dump -r .", "COLUMNS=80 kseg dump -r .", "kseg find . --offset 0", "kseg explain . --offset 0"} {
		contains(t, shell(t, dir, command).stdout, string(record.Key), string(record.Value), string(record.Headers[0].Value))
	}
	for _, r := range []result{onTerminal(t, dir, "kseg dump -r ."), kseg("dump", "-r", dir, "--width", "80")} {
		for line := range strings.Lines(r.stdout) {
			same(t, line, len([]rune(line)) <= 81, true)
		}
		contains(t, r.stdout, "vvv…")
	}
	for _, command := range []string{"dump", "dump -r", "stats", "topics", "topics --history", "cluster", "groups", "groups --history", "txn --all", "verify"} {
		if r := kseg(append(strings.Fields(command), firstNode)...); r.stdout == "" || strings.Contains(r.stdout, "…") || strings.Contains(r.stdout, "--width 0 adds") {
			t.Errorf("cut in a pipe: %v", r)
		}
	}
}

func TestJSONOnATerminalHasNoControlCharacter(t *testing.T) {
	t.Parallel()
	const text = "é\u009b31m\u202eabc\u2066\x7f"
	dir, large := filepath.Join(t.TempDir(), "t-0"), strings.Repeat(text, 100_000)
	check(t, logtest.WriteBatches(dir, 0, logtest.Simple(2, 0, text, large)))
	for _, command := range []string{"explain . --offset 0", "find . --offset 0 --value-format json", "dump -r ."} {
		r := onTerminal(t, dir, "kseg "+command+" -o json")
		same(t, command, strings.ContainsAny(r.stdout, "\u009b\u202e\u2066\x7f"), false)
		contains(t, r.stdout, `é\u009B31m\u202Eabc`)
		if command == "dump -r ." {
			same(t, "the values", column(r.rows(t, "record"), "value"), []string{text, large})
		}
	}
	contains(t, kseg("dump", "-r", dir, "-n", "1", "-o", "json").stdout, text)
}

func TestDamageInPipedJSONIsToldToAPerson(t *testing.T) {
	t.Parallel()
	const warning = "records are damaged or missing"
	torn := copyTree(t, filepath.Join(damaged, "torn-tail"), filepath.Join(t.TempDir(), "torn-0"))
	contains(t, onTerminal(t, torn, "kseg dump -r . -o json 2>&1 >/dev/null").stdout, warning)
	same(t, "for a program", shell(t, torn, "kseg dump -r . -o json").stderr, "")
}
