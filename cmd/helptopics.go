package cmd

import (
	"embed"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kseg/internal/finding"
	"kseg/output/table"
)

// helpFiles has plain text of 80 columns. A file that is named after a command continues that
// command's --help. Any other is a topic, and its first line is the title.
//
//go:embed help/*.txt
var helpFiles embed.FS

// HelpTopic is a page of `kseg help` that is not about one command.
type HelpTopic struct{ Name, Title, Text string }

// HelpDetails is what `kseg help NAME` adds to a command's --help. It may be empty.
func HelpDetails(name string) string {
	text, _ := helpFiles.ReadFile("help/" + name + ".txt") // It fails only if there is no such file.
	return string(text)
}

// HelpTopics lists the topics, in alphabetical order.
func HelpTopics(root *cobra.Command) (topics []HelpTopic) {
	files, _ := helpFiles.ReadDir("help") // The compiler has checked that it exists.
	for _, file := range files {
		name := strings.TrimSuffix(file.Name(), ".txt")
		if subcommand(root, name) != nil {
			continue
		}
		title, text, _ := strings.Cut(HelpDetails(name), "\n\n")
		switch name {
		case "flags":
			_, groups := flagsByHeading(subcommand(root, "dump"))
			text += "\n" + groups[commonGroup].FlagUsagesWrapped(table.DefaultWidth)
		case "findings":
			text += findingList()
		}
		topics = append(topics, HelpTopic{name, title, text})
	}
	return topics
}

func subcommand(root *cobra.Command, name string) *cobra.Command {
	if command, _, err := root.Find([]string{name}); err == nil && command != root {
		return command
	}
	return nil
}

func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help [COMMAND | TOPIC | CODE]", Short: "More about a command, a topic or a finding's code",
		Example: "  kseg help verify\n  kseg help json\n  kseg help bad-crc",
		ValidArgsFunction: func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return slices.DeleteFunc(helpNames(command.Root()), func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(command *cobra.Command, args []string) error { return printHelp(command.Root(), args) },
	}
}

// helpNames lists all that `kseg help` takes.
func helpNames(root *cobra.Command) (names []string) {
	for _, command := range root.Commands() {
		if !command.Hidden {
			names = append(names, command.Name())
		}
	}
	names = append(names, topicNames(root)...)
	for _, code := range finding.Codes() {
		names = append(names, string(code))
	}
	return names
}

func printHelp(root *cobra.Command, args []string) error {
	write := func(text string) error {
		_, err := io.WriteString(root.OutOrStdout(), text)
		return err
	}
	if len(args) == 0 {
		return root.Help()
	}
	name := strings.ToLower(args[0])
	if command, _, err := root.Find(append([]string{name}, args[1:]...)); err == nil && command != root {
		details := HelpDetails(command.Name())
		if details == "" {
			return command.Help()
		}
		return write(command.Long + "\n\n" + usageText(command) + "\n" + details)
	}
	for _, topic := range HelpTopics(root) {
		if topic.Name == name {
			return write(topic.Title + "\n\n" + topic.Text)
		}
	}
	for _, section := range finding.Sections {
		for _, description := range section.Descriptions {
			if string(description.Code) == name {
				return write(FindingHelp(description) + paragraph(section.Note))
			}
		}
	}
	hint := "kseg help lists the commands and topics, and kseg help findings the codes"
	if similar := similarNames(name, helpNames(root)); len(similar) > 0 {
		hint = "did you mean " + strings.Join(similar, " or ") + "?"
	}
	return fmt.Errorf("there is no help on %q; %s", withoutPassword(args[0]), hint)
}

func topicNames(root *cobra.Command) (names []string) {
	for _, topic := range HelpTopics(root) {
		names = append(names, topic.Name)
	}
	return names
}

func findingList() (list string) {
	width := 0
	for _, code := range finding.Codes() {
		width = max(width, len(code))
	}
	for _, section := range finding.Sections {
		list += "\n" + section.Title + ":\n"
		for _, description := range section.Descriptions {
			list += listItem(string(description.Code), width, description.Summary())
		}
	}
	return list
}

// FindingHelp is `kseg help CODE`.
func FindingHelp(d finding.Description) string {
	text := string(d.Code) + "\n" + paragraph(d.Meaning) + paragraph("The broker: "+d.BrokerBehaviour)
	for _, c := range d.Code.Cases() {
		grade := c.Severity.String()
		if c.Effect != finding.None {
			grade += ", " + c.Effect.String()
		}
		if c.Condition == "" {
			text += paragraph(fmt.Sprintf("What to do (%s): %s", grade, c.Advice))
		} else {
			text += paragraph(fmt.Sprintf("If %s (%s): %s", c.Condition, grade, c.Advice))
		}
	}
	return text
}

// paragraph wraps text, after an empty line. Empty text gives nothing.
func paragraph(text string) string {
	if text == "" {
		return ""
	}
	return "\n" + strings.Join(table.Wrap(text, table.DefaultWidth), "\n") + "\n"
}
