package cmd

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// addPathFlags adds the flags that say what to take from the paths, unless the
// command has its own of that name.
func (a *app) addPathFlags(command *cobra.Command) {
	// A plan is for all log directories of a node, and for no bucket.
	if slices.Contains([]string{"repair", "apply", "undo", "inventory", "report"}, command.Name()) {
		return
	}
	define := func(name, usage string, add func(string) error) {
		if command.Flags().Lookup(name) == nil {
			command.Flags().Func(name, usage, add)
			if name != "remote" {
				completeWith(command, name)
			}
		}
	}
	pick := &a.scope.Filter
	define("topic", "only topics that match `GLOB`; may be repeated", func(glob string) error {
		glob = strings.TrimSpace(glob)
		if _, err := path.Match(glob, ""); err != nil || glob == "" {
			return errors.New("is not a topic's name, or a pattern such as 'orders-*'")
		}
		pick.Topics = append(pick.Topics, glob)
		return nil
	})
	define("partition", "only partition `N`; may be repeated", func(text string) error {
		number, err := parseInt32(text)
		pick.Partitions = append(pick.Partitions, number)
		return err
	})
	define("node", "only the log directories of node `N`", func(text string) error {
		id, err := parseInt32(text)
		a.scope.Node = &id
		return err
	})
	if slices.Contains([]string{"dump", "find", "stats", "txn"}, command.Name()) {
		command.Flags().BoolVar(&a.allReplicas, "all-replicas", false, "dump, find, stats and txn: read every replica of a partition, not only the best")
	}
	define("remote", "join the tiered storage at `PATH` to the partitions", func(remote string) error {
		a.scope.Remote = append(a.scope.Remote, remote)
		return nil
	})
}

func parseInt32(text string) (int32, error) {
	number, err := parseCount(strings.TrimSpace(text))
	if err == nil && number > math.MaxInt32 {
		return 0, fmt.Errorf("is above %d", math.MaxInt32)
	}
	return int32(number), err
}
