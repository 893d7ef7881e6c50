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

// The heading of a command's flags unless it declares another, and the group that flagsTopic lists.
const (
	ownFlags    = "Flags"
	commonGroup = "common"
)

// commandGroups groups the commands in the help.
var commandGroups = []struct{ title, commands string }{
	{"Get a broker back", "verify repair apply undo salvage diff"},
	{"Ask what the cluster knew", "report inventory topics cluster groups txn stats"},
	{"Look at records and bytes", "dump find explain dump-log"},
}

func printUsage(command *cobra.Command) error {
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
	others := slices.DeleteFunc(slices.Clone(command.Commands()), func(c *cobra.Command) bool { return c.Hidden || c.IsAdditionalHelpTopicCommand() })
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
	headings, groups := flagGroups(command)
	for _, heading := range headings {
		if heading != commonGroup {
			section(heading, groups[heading].FlagUsagesWrapped(table.DefaultWidth))
		}
	}
	if command.HasAvailableSubCommands() {
		text.WriteString("\nkseg COMMAND --help tells more.")
	}
	if command.HasAvailableSubCommands() || groups[commonGroup] != nil {
		text.WriteString("\nkseg help flags lists -o, --width, --topic and the other common flags.\n")
	}
	_, err := io.WriteString(command.OutOrStderr(), text.String()[1:])
	return err
}

// flagGroups sorts a command's flags under the headings that groupFlags gave them.
func flagGroups(command *cobra.Command) (headings []string, groups map[string]*pflag.FlagSet) {
	groups = map[string]*pflag.FlagSet{}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		heading := ownFlags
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

// flagsTopic is `kseg help flags`.
func flagsTopic() *cobra.Command {
	topic := &cobra.Command{Use: "flags", Short: "The flags that the commands have in common"}
	topic.SetHelpFunc(func(*cobra.Command, []string) {
		dump, _, _ := topic.Root().Find([]string{"dump"})
		_, groups := flagGroups(dump)
		topic.Printf("%s\n\ndump-log has none of them. repair has no --topic, --partition or --remote.\n\n%s",
			topic.Short, groups[commonGroup].FlagUsagesWrapped(table.DefaultWidth))
	})
	return topic
}

func commandList(commands []*cobra.Command) (list string) {
	const nameWidth = len("  completion  ")
	for _, command := range commands {
		name := "  " + command.Name()
		for _, line := range table.Wrap(command.Short, table.DefaultWidth-nameWidth) {
			list, name = list+fmt.Sprintf("%-*s%s\n", nameWidth, name, line), ""
		}
	}
	return list
}
