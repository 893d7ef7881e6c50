package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra/doc"

	"kseg/cmd"
	"kseg/internal/finding"
)

// writeManPages writes what `kseg help` shows: a page for each command in section 1, and for each topic in section 7.
func writeManPages(dir, version string, date time.Time) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	root := cmd.Root()
	root.DisableAutoGenTag = true
	for _, topic := range cmd.HelpTopics(root) {
		if topic.Name == "findings" {
			topic.Text += everyFinding()
		}
		page := fmt.Sprintf(".TH KSEG-%s 7 %q %q kseg\n.SH NAME\nkseg-%s \\- %s\n.SH DESCRIPTION\n.nf\n%s.fi\n",
			strings.ToUpper(topic.Name), date.Format("Jan 2006"), "kseg "+version, topic.Name, roff(topic.Title), roff(topic.Text))
		if err := os.WriteFile(filepath.Join(dir, "kseg-"+topic.Name+".7"), []byte(page), 0o644); err != nil {
			return err
		}
	}
	for _, command := range root.Commands() {
		// Cobra reads Long as Markdown, and a fence keeps the text as it is.
		if details := cmd.HelpDetails(command.Name()); details != "" {
			command.Long += "\n\n```\n" + details + "```\n"
		}
	}
	return doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "kseg " + version, Manual: "kseg", Date: &date}, dir)
}

func everyFinding() (text string) {
	for _, section := range finding.Sections {
		for _, description := range section.Descriptions {
			text += "\n\n" + cmd.FindingHelp(description)
		}
	}
	return text
}

// roff escapes backslashes and hyphens, and the first character of each line, which could start a request.
func roff(text string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n.", "\n\\&.", "\n'", "\n\\&'").Replace(text)
}
