//go:build linux

package clitest

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"kseg/cmd"
)

// example is a command in a console block, and its output. A line of "..." stands for any lines.
type example struct{ command, output string }

func examplesIn(page string) (examples []example) {
	for _, block := range regexp.MustCompile("(?ms)^( *)```console\n(.*?)^ *```").FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[2]) {
			line = strings.TrimPrefix(line, block[1])
			switch last := len(examples) - 1; {
			case strings.HasPrefix(line, "$ "):
				examples = append(examples, example{command: line[2:]})
			case strings.HasPrefix(line, "> "):
				examples[last].command += line[2:]
			default:
				examples[last].output += line
			}
		}
	}
	return examples
}

func pages(t *testing.T) []string {
	t.Helper()
	return append(glob(t, root, "docs", "*.md"), filepath.Join(root, "README.md"))
}

func needJQ(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("jq"); err != nil && os.Getenv("CI") == "" {
		t.Skip("jq is not installed")
	}
}

// copyNamed copies the directories of testdata that some examples speak of.
func copyNamed(t *testing.T, examples []example, to string) {
	t.Helper()
	for _, e := range examples {
		for _, path := range regexp.MustCompile(`testdata/(corpus/kafka-4.3|corpus/[\w.-]+|\w+)`).FindAllString(e.command, -1) {
			if _, err := os.Stat(filepath.Join(to, path)); err != nil || path == "testdata/corpus" {
				copyTree(t, filepath.Join(root, path), filepath.Join(to, path))
			}
		}
	}
}

func TestTheDocumentedExamplesRun(t *testing.T) {
	t.Parallel()
	// Here, every host and pod is this machine.
	const remote = `ssh() { shift; "$@"; }; kubectl() { shift 3; "$@"; }` + "\n"
	for _, page := range pages(t) {
		dir, examples := t.TempDir(), examplesIn(string(read(t, page)))
		if len(examples) > 0 {
			copyNamed(t, examples, dir)
		}
		for _, e := range examples {
			if path, isCD := strings.CutPrefix(e.command, "cd "); isCD {
				dir = filepath.Join(dir, strings.TrimSpace(path))
				continue
			}
			t.Run(filepath.Base(page), func(t *testing.T) {
				if strings.Contains(e.command, "jq ") {
					needJQ(t)
				}
				r := onTerminal(t, dir, remote+e.command)
				pattern := strings.ReplaceAll(regexp.QuoteMeta(e.output), `\.\.\.`+"\n", `(.*\n)+`)
				if r.exit > 1 || !regexp.MustCompile(`\A`+pattern+`\z`).MatchString(r.stdout) {
					t.Errorf("the page shows:\n%s\nbut: %v", e.output, r)
				}
			})
		}
	}
}

func TestTheJSONReferenceIsTheRealOutput(t *testing.T) {
	t.Parallel()
	documented := map[string]string{}
	for _, section := range strings.Split(kseg("help", "json").stdout, "\nRow ")[1:] {
		kind := strings.TrimSuffix(strings.Fields(section)[0], ":")
		documented[kind+".type"] = ""
		for _, names := range regexp.MustCompile(`(?m)^  \w+(, \w+)*`).FindAllString(section, -1) {
			for name := range strings.SplitSeq(strings.TrimSpace(names), ", ") {
				documented[kind+"."+name] = ""
			}
		}
	}
	same(t, "fields", slices.Sorted(maps.Keys(documented)), printedFields(t))
}

// allHelp has each page of `kseg help`, by its name.
func allHelp(t *testing.T) map[string]string {
	t.Helper()
	help := map[string]string{}
	for name := range strings.FieldsSeq(kseg("__complete", "help", "").stdout) {
		if !strings.HasPrefix(name, ":") {
			r := kseg("help", name)
			same(t, "the exit code of help "+name, r.exit, 0)
			help[name] = r.stdout
		}
	}
	return help
}

func TestHelpFitsATerminalAndEveryPointerToItHolds(t *testing.T) {
	t.Parallel()
	help := allHelp(t)
	texts := maps.Clone(help)
	for name, text := range help {
		for line := range strings.Lines(text) {
			if utf8.RuneCountInString(line) > 81 && !strings.HasPrefix(line, "  kseg ") && name != "completion" {
				t.Errorf("help %s has a long line: %s", name, line)
			}
		}
	}
	for _, page := range pages(t) {
		texts[page] = string(read(t, page))
	}
	for name, text := range texts {
		for _, pointer := range regexp.MustCompile(`kseg\s+help\s+([a-z][a-z0-9-]*)`).FindAllStringSubmatch(text, -1) {
			if help[pointer[1]] == "" {
				t.Errorf("%s points to %s", name, pointer[0])
			}
		}
	}
	for _, file := range glob(t, root, "cmd", "help", "*.txt") {
		_, text, _ := strings.Cut(string(read(t, file)), "\n")
		contains(t, help[strings.TrimSuffix(filepath.Base(file), ".txt")], strings.Join(strings.Fields(text), " "))
	}
}

func TestHelpExplainsTheFindingThatVerifyPointsTo(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(damaged, "wrong-crc")
	contains(t, kseg("verify", dir).stdout, "kseg help bad-crc")
	same(t, "a pointer without a finding", strings.Contains(kseg("verify", filepath.Join(corpus, "kafka-4.3", "orders-0")).stdout, "kseg help"), false)
	help := strings.Join(strings.Fields(kseg("help", "bad-crc").stdout), " ")
	contains(t, help, "The broker: Consumers and followers stop there.", jsonOf(t, 1, "finding", "verify", dir)[0].text("advice"), "Do not salvage the metadata log")
	mistyped := kseg("help", "bad-crk")
	same(t, "the exit code", mistyped.exit, 2)
	contains(t, mistyped.stderr, "did you mean bad-crc?")
}

func TestEachCommandsHelpAndFlagsHold(t *testing.T) {
	t.Parallel()
	var manual string
	for _, page := range pages(t) {
		manual += string(read(t, page))
	}
	dir := copyTree(t, filepath.Join(corpus, "kafka-4.3"), filepath.Join(t.TempDir(), "data"))
	check(t, os.Symlink(filepath.Join(corpus, "diverged-a"), filepath.Join(dir, "broker-1")))
	check(t, os.Symlink(filepath.Join(corpus, "diverged-b"), filepath.Join(dir, "broker-2")))
	cluster := filepath.Join(root, "testdata", "cluster")
	broken, plan := copyTree(t, filepath.Join(corpus, "kafka-4.3"), filepath.Join(t.TempDir(), "data")), filepath.Join(t.TempDir(), "plan")
	remove(t, broken, "orders-0", "partition.metadata")
	same(t, "repair", kseg("repair", broken, "--to", plan).exit, 0)
	places := strings.NewReplacer("/root/plan /var/lib/kafka/data", plan+" "+broken, "/root/plan", plan, " node-", " "+cluster+"/node-", "/disk1/kafka", cluster+"/node-3/data-a", "/disk2/kafka", cluster+"/node-3/data-b",
		" server.properties", " "+cluster+"/node-1/server.properties", "profiles-0", cluster+"/node-1/data/shop.ledger-1", "> billing.csv", "",
		"/var/lib/kafka/data", filepath.Join(corpus, "kafka-4.3"), "/tmp/rescue", t.TempDir())
	for _, command := range append(cmd.Root().Commands(), cmd.Root()) {
		if lines := strings.Count(kseg(append(strings.Fields(command.CommandPath())[1:], "--help")...).stdout, "\n"); lines > 50 {
			t.Errorf("the help of %s has %d lines", command.Name(), lines)
		}
		command.Flags().VisitAll(func(flag *pflag.Flag) { contains(t, manual, "--"+flag.Name) })
		same(t, command.Name()+" starts with what it answers", strings.HasPrefix(command.Long, command.Short) && command.Example != "", true)
		for example := range strings.Lines(command.Example) {
			if r := shell(t, dir, places.Replace(example)); r.exit > 1 || r.stdout == "" {
				t.Errorf("%v", r)
			}
		}
	}
}

func TestTheReadmeLeadsToEveryPageAndHelpTopic(t *testing.T) {
	t.Parallel()
	_, table, _ := strings.Cut(string(read(t, filepath.Join(root, "README.md"))), "\n## Docs\n")
	for _, page := range glob(t, root, "docs", "*.md") {
		contains(t, table, "(docs/"+filepath.Base(page)+")")
	}
	for _, topic := range cmd.HelpTopics(cmd.Root()) {
		contains(t, table, "`"+topic.Name+"`")
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		prose := regexp.MustCompile("(?s)```.*?```").ReplaceAllString(string(read(t, page)), "")
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(prose, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(link[2], "-", ",?[ -]") + `\??$`)
			if text := read(t, target); link[2] != "" && !heading.Match(text) {
				t.Errorf("%s links to %s, which has no such heading", page, link[0])
			}
		}
	}
}
