package cmd

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kseg/output/table"
)

// Cobra's templates would keep the linker from dropping unused methods, which
// costs megabytes. So help is written here.

// The headings of flags in the help.
const (
	// defaultFlagHeading is for a flag that was given no other.
	defaultFlagHeading = "Flags"
	// commonGroup is for the flags that `kseg help flags` lists, and a command's own help does not.
	commonGroup = "common"
)

// commandGroups groups the commands in the help.
var commandGroups = []struct{ title, commands string }{
	{"Get a broker back", "verify repair apply undo salvage diff"},
	{"Ask what the cluster knew", "report inventory topics cluster groups txn stats"},
	{"Look at records and bytes", "dump find explain dump-log"},
}

func printUsage(command *cobra.Command) error {
	var more string
	if _, groups := flagsByHeading(command); groups[commonGroup] != nil {
		more = "kseg help flags lists the common flags. "
	}
	if HelpDetails(command.Name()) != "" {
		more += "kseg help " + command.Name() + " tells more."
	}
	if !command.HasParent() {
		more = "kseg help COMMAND, CODE or TOPIC tells more. Topics: " + strings.Join(topicNames(command), ", ") + "."
	}
	_, err := io.WriteString(command.OutOrStderr(), usageText(command)+paragraph(more))
	return err
}

func usageText(command *cobra.Command) string {
	var text strings.Builder
	section := func(title, body string) {
		if body = strings.TrimRight(body, " \n"); body != "" {
			fmt.Fprintf(&text, "\n%s:\n%s\n", title, body)
		}
	}
	use := command.UseLine()
	if command.HasAvailableSubCommands() {
		use = command.CommandPath() + " COMMAND [flags]"
	}
	section("Usage", "  "+use)
	section("Examples", command.Example)
	others := slices.DeleteFunc(slices.Clone(command.Commands()), func(c *cobra.Command) bool { return c.Hidden })
	for _, commandGroup := range commandGroups {
		var group []*cobra.Command
		for name := range strings.FieldsSeq(commandGroup.commands) {
			if i := slices.IndexFunc(others, func(c *cobra.Command) bool { return c.Name() == name }); i >= 0 {
				group, others = append(group, others[i]), slices.Delete(others, i, i+1)
			}
		}
		section(commandGroup.title, commandList(group))
	}
	section("Other commands", commandList(others))
	headings, groups := flagsByHeading(command)
	for _, heading := range headings {
		if heading != commonGroup {
			section(heading, groups[heading].FlagUsagesWrapped(table.DefaultWidth))
		}
	}
	return text.String()[1:]
}

// flagsByHeading sorts a command's flags under the headings that setFlagHeading gave them.
func flagsByHeading(command *cobra.Command) (headings []string, groups map[string]*pflag.FlagSet) {
	groups = map[string]*pflag.FlagSet{}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		heading := defaultFlagHeading
		if declared := flag.Annotations[groupAnnotation]; declared != nil {
			heading = declared[0]
		} else if flag.Name == "help" {
			return
		}
		if groups[heading] == nil {
			headings, groups[heading] = append(headings, heading), &pflag.FlagSet{}
		}
		groups[heading].AddFlag(flag)
	})
	return headings, groups
}

func commandList(commands []*cobra.Command) (list string) {
	for _, command := range commands {
		list += listItem(command.Name(), len("completion"), command.Short)
	}
	return list
}

// listItem puts a name in a column of the given width, and wraps the text beside it.
func listItem(name string, width int, text string) (item string) {
	for _, line := range table.Wrap(text, table.DefaultWidth-width-4) {
		item, name = item+fmt.Sprintf("  %-*s  %s\n", width, name, line), ""
	}
	return item
}

// IsCommonFlag reports whether `kseg help flags` lists the flag, in place of its command's help.
func IsCommonFlag(flag *pflag.Flag) bool {
	return slices.Contains(flag.Annotations[groupAnnotation], commonGroup)
}
