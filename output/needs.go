package output

import (
	"fmt"
	"strings"

	"kseg/internal/recovery"
	"kseg/internal/repair"
	"kseg/output/table"
)

// NeededFiles gives the commands that pack the files which a plan from inventories asks for. given counts the copies
// that were given, so that no new archive gets the name of one of those.
func (p *Printer) NeededFiles(needs recovery.NeededFilesError, given int) error {
	return p.show(func() {
		for _, need := range needs {
			for _, name := range need.Names {
				p.emit(p.newRow("needed").Int("nodeId", int64(need.NodeID)).StringOrNull("logDir", need.LogDir).StringOrNull("path", name))
			}
		}
	}, func() {
		for i, need := range needs {
			p.Title(fmt.Sprintf("On node %d", need.NodeID))
			words := []string{fmt.Sprintf("  tar -cf files-%d-of-node-%d.tar -C %s", given+i+1, need.NodeID, repair.QuoteForShell(need.LogDir))}
			for _, name := range need.Names {
				words = append(words, "    "+repair.QuoteForShell(name))
			}
			for line := range strings.Lines(strings.Join(words, " \\\n")) {
				p.Line(table.Printable(strings.TrimSuffix(line, "\n")))
			}
		}
		p.Section()
		p.Paragraph("", "Bring those archives here, and run this command again with them added to its paths. They hold records, and the metadata log holds secrets.")
	})
}
