// Package script writes apply.sh and undo.sh: a list of steps that a person can
// read, and below it the POSIX shell functions that carry them out.
package script

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

//go:embed machinery.sh
var machinery string

// Unfinished is the folder that the scripts keep in a log directory while they work on it.
const Unfinished = "kseg.unfinished"

// Plan is what the scripts do.
type Plan struct {
	// Notes open both scripts, as comments.
	Notes   []string
	LogDirs []LogDir
}

// LogDir is the changes in one log directory.
type LogDir struct {
	// Shown is its path as the user gave it.
	Shown string
	// Relative is the way to it from the plan, and Absolute from the root. Both are
	// empty if it is not on the local disk.
	Relative, Absolute string
	// Folders begins with the log directory itself, whose Name is ".".
	Folders []Folder
}

// Folder is the changes in one folder.
type Folder struct {
	// Name is the folder's before the plan, and NewName is set if a step renames it.
	Name, NewName string
	// Made says that the folder is not there before.
	Made  bool
	Steps []Step
	// Unchanged are the files that the plan rests on, and leaves alone.
	Unchanged []File
}

// File is a name and what it holds.
type File struct {
	Name    string
	Content Content
}

// Step changes one name in a folder from Old to New.
type Step struct {
	Name     string
	Old, New Content
	// From, if set, is the name that New has before the plan. Otherwise it is among the plan's files.
	From   string
	Reason string
	// Parts, if set, make up New, which is then not among the plan's files.
	Parts []Part
}

// Part is a stretch of the old file, or else of the plan's file whose name ends in NewParts.
type Part struct {
	New            bool
	Position, Size int64
}

// NewParts is added to a step's FilePath.
const NewParts = ".parts"

// Action is the kind of step, which is also the shell function that takes it, unless it has Parts.
func (s Step) Action() string {
	switch {
	case s.From != "":
		return "rename"
	case s.Old == None:
		return "add"
	case s.New == None:
		return "set_aside"
	}
	return "replace"
}

// FilePath is where, in the plan's directory, a step's new file must lie. logDir counts from 0.
func FilePath(logDir int, folder Folder, step Step) string {
	return filepath.Join("files", fmt.Sprint(logDir+1), folder.Name, step.Name)
}

// Apply is the text of apply.sh.
func (p *Plan) Apply() []byte {
	return p.render("apply", "Makes the changes listed below. Nothing is deleted: what is replaced is moved to aside/, beside this "+
		"script, and undo.sh puts it back.")
}

// Undo is the text of undo.sh.
func (p *Plan) Undo() []byte {
	return p.render("undo", "Takes back each change listed below, which apply.sh made. It is too late for that once the broker has started.")
}

type text struct{ strings.Builder }

func (t *text) line(format string, args ...any) { t.WriteString(fmt.Sprintf(format, args...) + "\n") }

func (p *Plan) render(direction, purpose string) []byte {
	var t text
	usage := "sh " + direction + ".sh" + strings.Repeat(" LOGDIR", len(p.LogDirs))
	t.line("#!/bin/sh")
	t.comment("", "Written by kseg repair. "+purpose)
	t.line("#\n#   %s\n#", usage)
	t.comment("", "Stop the broker first. Give the log directories, in this order, unless they are still where they were:")
	for i, dir := range p.LogDirs {
		t.line("#   %d. %s", i+1, printable(dir.Shown))
	}
	for _, note := range p.Notes {
		t.line("#")
		t.comment("", note)
	}
	t.line("\nchanges() {")
	p.each(&t, func(f Folder) bool { return len(f.Steps) > 0 }, func(f Folder) { t.changes(f, direction) })
	t.line("}\n\n# The plan holds only while these files, which it leaves alone, are as they were.\nconditions() {")
	p.each(&t, func(f Folder) bool { return len(f.Unchanged) > 0 || f.Name != "." }, t.conditions)
	t.line("}\n\ndirection=%s count=%d usage=%s", direction, len(p.LogDirs), quote(usage))
	t.line("\n%s", machinery)
	p.defaults(&t)
	t.line(`main "$@"`)
	return []byte(t.String())
}

func (p *Plan) each(t *text, wanted func(Folder) bool, write func(Folder)) {
	for i, dir := range p.LogDirs {
		t.line("\tlog_directory %d \"${%[1]d}\"", i+1)
		for _, folder := range dir.Folders {
			if !wanted(folder) {
				continue
			}
			if folder.NewName != "" {
				t.line("\n\tfolder %s %s", quote(folder.Name), quote(folder.NewName))
			} else if folder.Name != "." {
				t.line("\n\tfolder %s", quote(folder.Name))
			}
			write(folder)
		}
	}
}

func (t *text) changes(folder Folder, direction string) {
	if folder.Made && direction == "apply" {
		t.line("\tmake_folder")
	}
	for i, step := range folder.Steps {
		if i == 0 || step.Reason != folder.Steps[i-1].Reason {
			t.comment("\t", step.Reason)
		}
		words := []string{step.Name, string(step.Old), string(step.New)}
		switch {
		case step.From != "":
			words = []string{step.From, step.Name, string(step.New), string(step.Old)}
		case step.Old == None:
			words = []string{step.Name, string(step.New)}
		case step.New == None:
			words = words[:2]
		}
		for k, word := range words {
			words[k] = quote(word)
		}
		if len(step.Parts) > 0 {
			t.splice(words, step.Parts)
		} else {
			t.line("\t%s %s", step.Action(), strings.Join(words, " "))
		}
	}
	if folder.Made && direction == "undo" {
		t.line("\tremove_folder")
	}
}

func (t *text) splice(words []string, parts []Part) {
	line := "\tsplice " + strings.Join(words, " ")
	for _, part := range parts {
		source := "old"
		if part.New {
			source = "new"
		}
		line += fmt.Sprintf(" \\\n\t\t%s %d %d", source, part.Position, part.Size)
	}
	t.line("%s", line)
}

func (t *text) conditions(folder Folder) {
	only := "\tonly"
	for _, file := range folder.Unchanged {
		t.line("\tunchanged %s %s", quote(file.Name), quote(string(file.Content)))
		only += " \\\n\t\t" + quote(file.Name)
	}
	if folder.Name == "." {
		return
	}
	for _, step := range folder.Steps {
		if only += " \\\n\t\t" + quote(step.Name); step.From != "" {
			only += " " + quote(step.From)
		}
	}
	t.line("%s", only)
}

// defaults finds the log directories from where the plan lies, or else where they were.
func (p *Plan) defaults(t *text) {
	for _, dir := range p.LogDirs {
		if dir.Absolute == "" {
			return
		}
	}
	t.line("if [ $# -eq 0 ]; then")
	for _, dir := range p.LogDirs {
		t.line("\tnear=$plan/%s", quote(dir.Relative))
		t.line("\tif [ -d \"$near\" ]; then set -- \"$@\" \"$near\"; else set -- \"$@\" %s; fi", quote(dir.Absolute))
	}
	t.line("fi")
}

func (t *text) comment(indent, words string) {
	const width = 92
	line := "#"
	for word := range strings.FieldsSeq(printable(words)) {
		if len(line)+1+len(word) > width && line != "#" {
			t.line("%s%s", indent, line)
			line = "#"
		}
		line += " " + word
	}
	t.line("%s%s", indent, line)
}

func shows(r rune) bool { return r != utf8.RuneError && unicode.IsPrint(r) }

func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if shows(r) {
			return r
		}
		return '?'
	}, s)
}

// quote makes one shell word of any bytes. Those that a terminal would act on,
// or an editor spoil, are spelt out.
func quote(s string) string {
	word := "'"
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == '\'':
			word += `'\''`
		case r == '\n':
			// Command substitution would drop it.
			word += `'"$newline"'`
		case shows(r):
			word += s[:size]
		default:
			word += `'"$(printf '`
			for _, b := range []byte(s[:size]) {
				word += fmt.Sprintf(`\%03o`, b)
			}
			word += `')"'`
		}
		s = s[size:]
	}
	return word + "'"
}

// Word is a path as it can be typed into a shell.
func Word(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	plain := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("/._-", r) }
	if strings.TrimFunc(path, plain) == "" {
		return path
	}
	return strings.ReplaceAll(quote(path), `'"$newline"'`, "\n")
}
