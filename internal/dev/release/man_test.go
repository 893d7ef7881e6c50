package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestManPagesHaveTheHelpAndNoStrayRequest(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "man")
	if err := writeManPages(dir, "1.0.0", time.Now()); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"kseg-apply.1": "plan.json", "kseg-findings.7": "What to do (error, blocks\\-readers)", "kseg-export.7": `\exNN`, "kseg-flags.7": `\-\-jobs`,
	} {
		if page, err := os.ReadFile(filepath.Join(dir, name)); err != nil || !strings.Contains(string(page), want) {
			t.Errorf("%s lacks %q: %v", name, want, err)
		}
	}
	pages, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	// A line of text that begins with a file's ending would be read as a request, and be dropped.
	stray := regexp.MustCompile(`(?m)^\.[a-z]{3,}.*`)
	for _, entry := range pages {
		if page, err := os.ReadFile(filepath.Join(dir, entry.Name())); err != nil || stray.Match(page) {
			t.Errorf("%s has %q: %v", entry.Name(), stray.Find(page), err)
		}
	}
}
