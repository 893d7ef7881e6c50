//go:build unix

package script

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const hostile = "-a 'b' \"$(touch hacked)\" `touch hacked` * \\ \x1b[2J\xff\n"

var stride = flag.Int("stride", 5, "in the tests of undo.sh, kill at every `N`th step")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sumOf(data string) Content {
	var checksum Checksum
	_, _ = checksum.Write([]byte(data))
	return checksum.Content()
}

func writeTree(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, data := range files {
		path := filepath.Join(root, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o750))
		check(t, os.WriteFile(path, []byte(data), 0o640))
	}
}

// tree gives each file's bytes, and with details each folder too, and every mode and owner.
func tree(t *testing.T, root string, details bool) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(root, path)
		if err == nil && !info.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			files[name] = string(data)
		}
		if stat, isUnix := info.Sys().(*syscall.Stat_t); isUnix && details {
			files[name] += fmt.Sprint(" ", info.Mode(), " ", stat.Uid, ":", stat.Gid)
		}
		return err
	}))
	return files
}

func sameTree(t *testing.T, what string, got, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s:\n%s", what, diff)
	}
}

// site is two log directories and a plan that takes every kind of step.
type site struct {
	t                *testing.T
	root, plan, disk string
}

var (
	before = map[string]string{
		"one/meta.properties": "node", "one/a-0/0.log": "damaged", "one/a-0/" + hostile: "stranger", "one/a-0/5.log": "a torn log",
		"two/b-0.x-stray/0.log": "only copy", "two/b-0/0.log": "",
	}
	after = map[string]string{
		"one/meta.properties": "node", "one/a-0/0.log": "sound", "one/a-0/5.log": "a mended log", "one/c-0/0.log": "",
		"two/b-0/0.log": "only copy", "two/b-0/id": "id",
	}
)

func newSite(t *testing.T, planParent string) site {
	t.Helper()
	root := t.TempDir()
	s := site{t, root, filepath.Join(root, "the 'plan'"), filepath.Join(root, "disk")}
	if planParent != "" {
		s.plan = filepath.Join(planParent, "plan")
	}
	writeTree(t, s.disk, before)
	plan := Plan{Notes: []string{hostile + "touch hacked"}, LogDirs: []LogDir{{Shown: hostile, Folders: []Folder{
		{Name: ".", Unchanged: []File{{"meta.properties", sumOf("node")}}},
		{Name: "a-0", Steps: []Step{
			{Name: "0.log", Old: sumOf("damaged"), New: sumOf("sound"), Reason: hostile + "touch hacked"},
			{Name: "5.log", Old: sumOf("a torn log"), New: sumOf("a mended log"), Parts: []Part{{false, 0, 2}, {true, 0, 1}, {true, 1, 5}, {false, 6, 4}}},
			{Name: hostile, Old: sumOf("stranger"), New: None},
		}},
		{Name: "c-0", Made: true, Steps: []Step{{Name: "0.log", Old: None, New: sumOf("")}}},
	}}, {Folders: []Folder{
		{Name: ".", Steps: []Step{{Name: "b-0", From: "b-0.x-stray", Old: FolderOf(0), New: AnyFolder}}},
		{Name: "b-0.x-stray", NewName: "b-0", Steps: []Step{{Name: "id", Old: None, New: sumOf("id")}}, Unchanged: []File{{"0.log", Sized(9)}}},
	}}}}
	for i, name := range []string{"one", "two"} {
		plan.LogDirs[i].Relative, plan.LogDirs[i].Absolute = "../disk/"+name, filepath.Join(s.disk, name)
	}
	writeTree(t, s.plan, map[string]string{
		"apply.sh": string(plan.Apply()), "undo.sh": string(plan.Undo()),
		"files/1/a-0/0.log": "sound", "files/1/a-0/5.log.parts": "mended", "files/1/c-0/0.log": "", "files/2/b-0.x-stray/id": "id",
	})
	return s
}

// killer ends the shell before its Nth command that changes a name. The disk is not waited for.
const killer = `sync() { :; }
n=0; tick() { n=$((n + 1)); [ $n -ne "$KILL_AT" ] || kill -9 $$; command "$@"; }
mv() { tick mv "$@"; }; cp() { tick cp "$@"; }; mkdir() { tick mkdir "$@"; }; rmdir() { tick rmdir "$@"; }
touch() { tick touch "$@"; }
. "$0"`

func (s site) run(shell []string, script string, killAt int, args ...string) (string, error) {
	command := exec.Command(shell[0], append(append(shell[1:len(shell):len(shell)], "-c", killer, filepath.Join(s.plan, script)), args...)...)
	command.Dir, command.Env = s.root, append(os.Environ(), fmt.Sprint("KILL_AT=", killAt))
	output, err := command.CombinedOutput()
	return string(output), err
}

var sh = []string{"sh"}

func (s site) must(shell []string, script string, args ...string) {
	s.t.Helper()
	if output, err := s.run(shell, script, 0, args...); err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func TestApplyAndUndoUnderOtherShells(t *testing.T) {
	t.Parallel()
	for _, shell := range [][]string{{"bash", "--posix"}, {"busybox", "sh"}} {
		if _, err := exec.LookPath(shell[0]); err != nil {
			continue
		}
		s := newSite(t, "")
		check(t, os.Chmod(s.disk+"/one/a-0/0.log", 0o604))
		if os.Getuid() == 0 {
			check(t, os.Chown(s.disk+"/one/a-0/0.log", 1234, 5678))
		}
		original := tree(t, s.disk, true)
		s.must(shell, "apply.sh")
		sameTree(t, "applied", tree(t, s.disk, false), after)
		if got, want := tree(t, s.disk, true)["one/a-0/0.log"], strings.Replace(original["one/a-0/0.log"], "damaged", "sound", 1); got != want {
			t.Errorf("the new log is %q, want %q", got, want)
		}
		sameTree(t, "aside", tree(t, s.plan+"/aside", false), map[string]string{
			"1/a-0/0.log": "damaged", "1/a-0/5.log": "a torn log", "1/a-0/" + hostile: "stranger", "2/b-0/0.log": "",
		})
		s.must(shell, "undo.sh", "disk/one", "disk/two/")
		sameTree(t, "undone", tree(t, s.disk, true), original)
		if _, err := os.Stat(s.root + "/hacked"); err == nil {
			t.Error("a file's name was run")
		}
	}
}

// interrupt kills a script at every stride-th step in turn. After each kill, the next scripts are run to their end.
func interrupt(t *testing.T, stride int, first []string, killed string, next ...string) {
	t.Helper()
	s := newSite(t, "")
	original := tree(t, s.disk, true)
	finish := func(at int, scripts []string) {
		for _, script := range scripts {
			what := fmt.Sprint(script, " after a kill at step ", at)
			if s.must(sh, script); script == "apply.sh" {
				sameTree(t, what, tree(t, s.disk, false), after)
			} else {
				sameTree(t, what, tree(t, s.disk, true), original)
			}
		}
	}
	for at := stride; ; at += stride {
		finish(at, first)
		output, err := s.run(sh, killed, at)
		if err == nil && at > 12 {
			return
		}
		if !strings.Contains(fmt.Sprint(err), "killed") {
			t.Fatalf("at step %d: %v\n%s", at, err, output)
		}
		if _, err := os.Stat(filepath.Join(s.disk, "two", Unfinished)); err != nil && at > 2 {
			t.Errorf("after a kill at step %d, a broker would start: %v", at, err)
		}
		finish(at, next)
	}
}

func TestApplyIsFinishedAfterAKillAtAnyStep(t *testing.T) {
	t.Parallel()
	interrupt(t, 1, nil, "apply.sh", "apply.sh", "undo.sh")
}

func TestApplyIsUndoneAfterAKill(t *testing.T) {
	t.Parallel()
	interrupt(t, *stride, nil, "apply.sh", "undo.sh")
}

func TestUndoIsFinishedAfterAKill(t *testing.T) {
	t.Parallel()
	interrupt(t, *stride, []string{"apply.sh"}, "undo.sh", "undo.sh")
}

func TestThePlanMayLieOnAnotherFileSystem(t *testing.T) {
	t.Parallel()
	other, err := os.MkdirTemp("/dev/shm", "kseg-test-") //nolint:usetesting // It must not be on the same disk.
	if err != nil {
		t.Skip(err)
	}
	defer os.RemoveAll(other)
	s := newSite(t, other)
	original := tree(t, s.disk, true)
	// This is what a move between disks leaves when it is cut off.
	writeTree(t, s.plan, map[string]string{"aside/1/a-0/0.log": "dam", "aside/2/b-0/0.log": "?"})
	s.must(sh, "apply.sh")
	sameTree(t, "applied", tree(t, s.disk, false), after)
	s.must(sh, "undo.sh")
	sameTree(t, "undone", tree(t, s.disk, true), original)
}

// siteWithJunk has a plan that sets aside the folder junk, whose files will have size bytes.
func siteWithJunk(t *testing.T, size int64) site {
	t.Helper()
	root := t.TempDir()
	s := site{t, root, filepath.Join(root, "plan"), filepath.Join(root, "disk")}
	plan := Plan{LogDirs: []LogDir{{Relative: "../disk", Absolute: s.disk, Folders: []Folder{
		{Name: ".", Steps: []Step{{Name: "junk", Old: FolderOf(size), New: None}}},
	}}}}
	writeTree(t, s.plan, map[string]string{"apply.sh": string(plan.Apply()), "undo.sh": string(plan.Undo())})
	return s
}

func TestAFolderThatWasHalfCopiedBetweenDisksStaysWhole(t *testing.T) {
	t.Parallel()
	s := siteWithJunk(t, 9)
	whole := map[string]string{"junk/a": "all of it", "junk/sub/b": "more"}
	writeTree(t, s.disk, whole)
	original := tree(t, s.disk, true)
	cutOff := func(script string) {
		const halfCopy = `mv() { mkdir -m 700 "$3" "$3/sub"; printf all >"$3/a"; kill -9 $$; }; . "$0"`
		if err := exec.Command("sh", "-c", halfCopy, filepath.Join(s.plan, script)).Run(); !strings.Contains(fmt.Sprint(err), "killed") {
			t.Fatalf("%s: %v", script, err)
		}
	}
	cutOff("apply.sh")
	s.must(sh, "undo.sh")
	sameTree(t, "undone after half of apply.sh", tree(t, s.disk, true), original)
	s.must(sh, "apply.sh")
	cutOff("undo.sh")
	s.must(sh, "apply.sh")
	sameTree(t, "applied after half of undo.sh", tree(t, s.plan+"/aside/1", false), whole)
	s.must(sh, "undo.sh")
	sameTree(t, "undone", tree(t, s.disk, true), original)
}

func TestLinksInAHalfMovedFolderHarmNothing(t *testing.T) {
	t.Parallel()
	s := siteWithJunk(t, 6)
	writeTree(t, s.disk, map[string]string{"t-0/b.log": "live", "junk/b.log": "old"})
	check(t, os.Symlink(s.disk+"/t-0", s.disk+"/junk/a"))
	check(t, os.Link(s.disk+"/junk/b.log", s.disk+"/junk/c.log"))
	// The copy is made, with its links, and one original is gone.
	const halfRemoved = `mv() { cp -a "$2" "$3"; rm "$2/c.log"; kill -9 $$; }; . "$0"`
	_ = exec.Command("sh", "-c", halfRemoved, filepath.Join(s.plan, "apply.sh")).Run() // It is killed.
	s.must(sh, "undo.sh")
	check(t, os.Remove(s.disk+"/junk/a"))
	sameTree(t, "undone", tree(t, s.disk, false), map[string]string{"t-0/b.log": "live", "junk/b.log": "old", "junk/c.log": "old"})
}

func TestWhatIsSetAsideNeedsRoomOnAnotherDisk(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	const twoFullDisks = `df() { printf 'heading\none 9 9 3 100%% /a\ntwo 9 9 3 100%% /b\n'; }; . "$0"`
	if output, _ := exec.Command("sh", "-c", twoFullDisks, filepath.Join(s.plan, "apply.sh")).CombinedOutput(); !strings.Contains(string(output), "needs 4 KiB free") {
		t.Errorf("got %s", output)
	}
}

func TestTheScriptsRefuse(t *testing.T) {
	t.Parallel()
	lock := func(s site) {
		file, err := os.Create(s.disk + "/two/.lock")
		check(s.t, err)
		s.t.Cleanup(func() { file.Close() })
		check(s.t, syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}))
	}
	change := func(name, data string) func(site) {
		return func(s site) { writeTree(s.t, s.root, map[string]string{name: data}) }
	}
	for name, c := range map[string]struct {
		spoil func(site)
		args  []string
		want  string
	}{
		"a running broker": {lock, nil, "a broker is running"},
		"a changed file":   {change("disk/one/a-0/0.log", "dameged"), nil, "a-0/0.log is not what it was"},
		"a changed part":   {change("disk/one/a-0/5.log", "a worn log"), nil, "5.log is not what it was"},
		"damaged parts":    {change("the 'plan'/files/1/a-0/5.log.parts", "bended"), nil, "cannot be put together"},
		"a grown log":      {change("disk/two/b-0.x-stray/0.log", "only copy, and more"), nil, "0.log is not what it was"},
		"a new segment":    {change("disk/one/a-0/9.log", ""), nil, "9.log is not what it was"},
		"a filled folder":  {change("disk/two/b-0/0.log", "new"), nil, "b-0 is not what it was"},
		"a removed file":   {func(s site) { check(s.t, os.Remove(s.disk+"/one/a-0/0.log")) }, nil, "0.log is not what it was"},
		"a damaged plan":   {change("the 'plan'/files/2/b-0.x-stray/id", "di"), nil, "missing from the plan, or damaged"},
		"the wrong order":  {func(site) {}, []string{"disk/two", "disk/one"}, "meta.properties is not what it was"},
		"too few":          {func(site) {}, []string{"disk/one"}, "usage: sh apply.sh LOGDIR LOGDIR"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "")
			c.spoil(s)
			// To read the lock's file would release it.
			was := tree(t, s.disk+"/one", true)
			if output, err := s.run(sh, "apply.sh", 0, c.args...); err == nil || !strings.Contains(output, c.want) {
				t.Errorf("got %v and %q, want %q", err, output, c.want)
			}
			sameTree(t, "the disk", tree(t, s.disk+"/one", true), was)
		})
	}
}

func TestASpliceIsRefusedWithoutRoomAndResumedAfterAFullDisk(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	original := tree(t, s.disk, true)
	under := func(standIn string) string {
		output, err := exec.Command("sh", "-c", standIn+`; . "$0"`, filepath.Join(s.plan, "apply.sh")).CombinedOutput()
		return fmt.Sprint(err != nil, " ", string(output))
	}
	if got := under(`df() { printf 'heading\ndisk 9 9 0 100%% /\n'; }`); !strings.HasPrefix(got, "true") || !strings.Contains(got, "needs 1 KiB free") {
		t.Errorf("with no room: %s", got)
	}
	sameTree(t, "refused", tree(t, s.disk, true), original)
	if got := under(`dd() { [ "$pass" != act ] && command dd "$@"; }`); !strings.HasPrefix(got, "true") || !strings.Contains(got, "is the disk full") {
		t.Errorf("when a write fails: %s", got)
	}
	s.must(sh, "apply.sh")
	sameTree(t, "applied", tree(t, s.disk, false), after)
}

func TestALockThatNoOneHoldsIsNoBroker(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	writeTree(t, s.disk, map[string]string{"one/.lock": ""})
	s.must(sh, "apply.sh")
	check(t, os.Remove(s.disk+"/one/.lock"))
	sameTree(t, "applied", tree(t, s.disk, false), after)
}

func TestChecksumIsThatOfCksum(t *testing.T) {
	t.Parallel()
	for _, size := range []int{0, 1, 7, 9, 31, 255, 256, 70_001} {
		data := make([]byte, size)
		for i := range data {
			data[i] = byte(i*i>>3 + i)
		}
		command := exec.Command("cksum")
		command.Stdin = bytes.NewReader(data)
		want, err := command.Output()
		check(t, err)
		var checksum, rest Checksum
		_, _ = checksum.Write(data[:size/3])
		_, _ = checksum.Write(data[size/3 : size/2])
		_, _ = rest.Write(data[size/2:])
		checksum.Append(rest)
		if got := string(checksum.Content()); got != strings.Join(strings.Fields(string(want)), " ") {
			t.Errorf("%d bytes give %s, and cksum %s", size, got, want)
		}
	}
}
