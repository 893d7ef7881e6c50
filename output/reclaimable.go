package output

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kseg/format"
	"kseg/internal/stats/reclaim"
	"kseg/output/table"
)

// Reclaimable prints the answer of stats --reclaimable. top is negative if it was not given.
func (p *Printer) Reclaimable(items []reclaim.Item, top int) error {
	p.StopProgress()
	return p.show(func() {
		for _, item := range firstOf(items, top) {
			p.emit(p.newRow("reclaimable").String("path", item.Path).Int("bytes", item.Bytes).Word("reason", string(item.Reason)).Bool("safe", item.Safe).
				Partition(item.Partition.Topic, item.Partition.Number).IntOrNull("nodeId", int64(item.NodeID)).StringOrNull("keptIn", item.KeptIn).
				Bool("byBroker", item.FreedByBroker).Bool("approximate", item.Reason == reclaim.Compaction).String("advice", item.Advice))
		}
	}, func() { p.printReclaimable(items, topOrDefault(top)) })
}

func (p *Printer) printReclaimable(items []reclaim.Item, top int) {
	p.EndFindings()
	p.Section()
	if len(items) == 0 {
		p.Paragraph("", "Nothing can be reclaimed. --by topic says what takes the space.")
		return
	}
	// Many items have the same advice, so a row has only its number.
	var advice []string
	var rows [][]string
	columns := []table.Column{{Title: "SIZE"}, {Title: "REASON", Left: true}, {Title: "SAFE", Left: true}, {Title: "HOW"}, {Title: "PATH", Left: true}}
	room := p.Width - len("1023.9 GiB  compaction  SAFE  HOW  ")
	severalNodes := slices.ContainsFunc(items, func(item reclaim.Item) bool { return item.NodeID != items[0].NodeID })
	if severalNodes {
		columns, room = slices.Insert(columns, 0, table.Column{Title: "NODE"}), room-len("NODE  ")
	}
	base, paths := fitPaths(firstOf(items, top), max(12, room))
	for i, item := range firstOf(items, top) {
		if !slices.Contains(advice, item.Advice) {
			advice = append(advice, item.Advice)
		}
		safe := "no"
		if item.Safe {
			safe = "yes"
		}
		cells := []string{table.Size(item.Bytes), string(item.Reason), safe, table.Number(int64(slices.Index(advice, item.Advice) + 1)), paths[i]}
		if severalNodes {
			cells = slices.Insert(cells, 0, table.NumberOrDash(int64(item.NodeID)))
		}
		rows = append(rows, cells)
	}
	if base != "" {
		p.Paragraph("", "The paths are in "+table.Printable(base))
		p.Section()
	}
	p.Table(columns, rows)
	var notes [][2]string
	for i, text := range advice {
		notes = append(notes, [2]string{table.Number(int64(i + 1)), table.Printable(text)})
	}
	p.Section()
	p.Facts(notes...)

	var all, safe, byBroker int64
	for _, item := range items {
		if all += item.Bytes; item.Safe {
			safe += item.Bytes
		}
		if item.FreedByBroker {
			byBroker += item.Bytes
		}
	}
	text := fmt.Sprintf("Of %s, %s is safe to remove by hand, and a running broker frees %s by itself.", table.Size(all), table.Size(safe), table.Size(byBroker))
	if len(items) > top {
		text += fmt.Sprintf(" The largest %d of %d are shown; --top N shows more.", top, len(items))
	}
	p.Section()
	p.Paragraph("", text)
}

// fitPaths gives all the paths whole, or else all without base, the directory that holds their partitions.
// One that is still too long is cut in the middle, with a mark.
func fitPaths(items []reclaim.Item, room int) (base string, paths []string) {
	parent := func(path string) string {
		return path[:strings.LastIndexFunc(strings.TrimRightFunc(path, isSeparator), isSeparator)+1]
	}
	if slices.ContainsFunc(items, func(item reclaim.Item) bool { return table.Width(item.Path) > room }) {
		base = parent(items[0].Path)
		if _, isPartition := format.ParseDirName(filepath.Base(items[0].Path)); !isPartition {
			base = parent(base)
		}
		for slices.ContainsFunc(items, func(item reclaim.Item) bool { return !strings.HasPrefix(item.Path, base) }) {
			base = parent(base)
		}
	}
	for _, item := range items {
		paths = append(paths, fitMiddle(item.Path[len(base):], room))
	}
	return base, paths
}

// isSeparator takes a slash on any system, for archives and buckets.
func isSeparator(r rune) bool { return r == '/' || r == filepath.Separator }
