package inventory

import (
	"fmt"
	"strings"
)

// QualifyPaths puts the node before each of its paths, since several machines use the same ones.
func (n *Node) QualifyPaths() {
	qualify := func(path *string) { *path = n.pathPrefix() + *path }
	for i := range n.Dirs {
		qualify(&n.Dirs[i].Path)
	}
	for i := range n.Findings {
		qualify(&n.Findings[i].File)
	}
	for _, r := range n.Replicas {
		qualify(&r.Dir)
	}
	for _, f := range n.Forecasts {
		for i := range f.Dirs {
			qualify(&f.Dirs[i])
		}
		for i := range f.Blockers {
			qualify(&f.Blockers[i].File)
		}
		for i := range f.Expiries {
			qualify(&f.Expiries[i].Dir)
		}
		for i := range f.Discards {
			qualify(&f.Discards[i].Dir)
		}
	}
}

func (n *Node) pathPrefix() string { return fmt.Sprintf("node-%d:", n.ID) }

// LocalDir is the copy's directory as its own machine has it.
func (c *Copy) LocalDir() string { return c.Node.LocalPath(c.Dir) }

// LocalPath is one of the node's paths as its own machine has it.
func (n *Node) LocalPath(path string) string { return strings.TrimPrefix(path, n.pathPrefix()) }
