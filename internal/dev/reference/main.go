// Reference prints docs/reference.md from the commands and the findings. Run it from the repository's root:
//
//	go run ./internal/dev/reference > docs/reference.md
package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"kseg/cmd"
	"kseg/internal/finding"
)

func main() { fmt.Print(page()) }

var markdown = strings.NewReplacer("_", `\_`, "*", `\*`, "|", `\|`, `\`, `\\`)

func page() string {
	var text strings.Builder
	root := cmd.Root()
	text.WriteString("# Reference\n\n<!-- Made by: go run ./internal/dev/reference > docs/reference.md -->\n\n" +
		"## Help topics\n\n`kseg help COMMAND` has the details of a command. In a clone, these texts are in `cmd/help`. The other topics are:\n\n| `kseg help` | topic |\n| --- | --- |\n")
	for _, topic := range cmd.HelpTopics(root) {
		fmt.Fprintf(&text, "| `%s` | %s |\n", topic.Name, markdown.Replace(topic.Title))
	}

	listed := map[string]bool{}
	dump, _, _ := root.Find([]string{"dump"}) // It has every common flag.
	text.WriteString("\n## Common flags\n" + flagTable(dump.Flags(), true, listed) + "\n## Commands\n")
	for _, command := range root.Commands() {
		fmt.Fprintf(&text, "\n### %s\n\n`kseg %s`: %s\n%s", command.Name(), command.Use, markdown.Replace(command.Short), flagTable(command.Flags(), false, listed))
	}

	text.WriteString("\n## Findings\n\n`kseg help CODE` says what the broker does, and what to do.\n")
	for _, section := range finding.Sections {
		fmt.Fprintf(&text, "\n| %s | meaning |\n| --- | --- |\n", section.Title)
		for _, description := range section.Descriptions {
			fmt.Fprintf(&text, "| `%s` | %s |\n", description.Code, markdown.Replace(description.Summary()))
		}
	}
	return text.String()
}

// flagTable lists the common flags, or the others. It only names a flag that is listed already with the same words.
func flagTable(flags *pflag.FlagSet, common bool, listed map[string]bool) (table string) {
	var above []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if cmd.IsCommonFlag(flag) != common {
			return
		}
		argument, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + argument)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if row := fmt.Sprintf("| `%s` | %s |\n", name, markdown.Replace(usage)); listed[row] {
			above = append(above, "`--"+flag.Name+"`")
		} else {
			table, listed[row] = table+row, true
		}
	})
	if table != "" {
		table = "\n| flag | meaning |\n| --- | --- |\n" + table
	}
	if len(above) > 0 {
		table += "\nAs above: " + strings.Join(above, ", ") + ".\n"
	}
	return table
}
