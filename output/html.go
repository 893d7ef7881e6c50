package output

import (
	_ "embed" // for report.css
	"fmt"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"kseg/internal/cluster"
	"kseg/internal/finding"
	"kseg/internal/judge"
	"kseg/output/table"
)

// HTML is the format of report's page. No other command offers it.
var HTML = Format{"html", func(p *Printer, _ Options) Encoder { return htmlEncoder{tables{p}} }}

type htmlEncoder struct{ tables }

//go:embed report.css
var reportCSS string

// The page stays small enough to open and to print, whatever the cluster's size. Each part has the worst first.
const (
	maxMapRows         = 60
	maxDrawnPartitions = 50
	maxDrawnRanges     = 200
	maxHTMLTableRows   = 500
)

// text is a text node. Besides what HTML needs, it escapes control characters and those that change the text's direction.
func text(s string) g.Node { return g.Text(table.Printable(s)) }

func reportPage(c *judge.Cluster, impact *judge.Impact) g.Node {
	words := outcomeTexts[c.Verdict]
	return h.Doctype(h.HTML(h.Lang("en"),
		h.Head(h.Meta(h.Charset("utf-8")),
			h.Meta(g.Attr("http-equiv", "Content-Security-Policy"), h.Content("default-src 'none'; style-src 'unsafe-inline'")),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.TitleEl(text(words.verdict+": Kafka cluster "+c.ID)), h.StyleEl(g.Raw(reportCSS))),
		h.Body(
			h.Header(h.Class(c.Verdict.String()), h.P(h.Class("dim"), text("Kafka cluster "+c.ID)), h.H1(text(words.verdict)), h.P(text(verdictSentence(c))),
				g.Map(clusterSentences(c), func(fact string) g.Node { return h.P(text(fact)) }),
				g.Map(c.NotChecked, func(sentence string) g.Node { return h.P(text("Not checked: " + sentence)) })),
			section("What to do", g.Map(adviceOf(c), adviceParagraph)...),
			section("Partitions and nodes", clusterMap(c)...),
			section("Replicas of the troubled partitions", replicaDrawings(c)...),
			section("Lost or at risk", htmlTable(lossTable(lossesOf(c), 5))...),
			section("Groups affected", htmlTable(groupTable(impact))...),
			section("Transactions affected", htmlTable(transactionTable(impact))...),
			section("Timeline", htmlTable(eventTable(impact))...))))
}

func section(title string, content ...g.Node) g.Node {
	return g.If(len(content) > 0, h.Section(h.H2(text(title)), g.Group(content)))
}

func notShownNote(count int, noun string) g.Node {
	return g.If(count > 0, h.P(h.Class("dim"), text("Not shown: "+table.CountOf(int64(count), noun)+". kseg report -o json lists every loss and event.")))
}

func htmlTable(t reportTable) []g.Node {
	if t.count == 0 {
		return nil
	}
	var rows g.Group
	for i := range min(t.count, maxHTMLTableRows) {
		rows = append(rows, h.Tr(g.Map(t.cells(i), func(cell string) g.Node { return h.Td(text(cell)) })))
	}
	head := h.THead(h.Tr(g.Map(t.titles, func(title string) g.Node { return h.Th(text(title)) })))
	return []g.Node{h.Table(head, h.TBody(rows)), notShownNote(t.count-len(rows), "row")}
}

// cellState is a replica's state in the map of partitions and nodes, from best to worst. Each has a sign, so that
// colour is not needed.
type cellState int

const (
	noReplica cellState = iota
	hasAllOffsets
	notGivenOrStray
	lacksOffsets
	goneOrElectableWithLoss
)

// cellStates has each state's CSS class, its sign in the map and its meaning in the legend.
var cellStates = [...]struct{ class, sign, meaning string }{
	noReplica:               {},
	hasAllOffsets:           {"has", "✓", "has all that any disk has"},
	notGivenOrStray:         {"other", "?", "not given, or set aside"},
	lacksOffsets:            {"lacks", "–", "lacks offsets"},
	goneOrElectableWithLoss: {"gone", "✗", "lacks offsets and may be elected, or is gone"},
}

func stateOf(p *judge.Partition, r *judge.Replica) cellState {
	switch {
	case r.Stray:
		return notGivenOrStray
	case p.Verdict > judge.Doubtful && (r.Dir == "" || r.Missing || r.Electable && len(r.LackedOffsets)+len(r.Holes) > 0):
		return goneOrElectableWithLoss
	case len(r.LackedOffsets)+len(r.Holes) > 0:
		return lacksOffsets
	}
	return hasAllOffsets
}

// mapRow is a partition, or those of one topic that have one outcome. A cell has the worst of their states.
type mapRow struct {
	// first is the first of the row's partitions, and count is how many it has.
	first *judge.Partition
	count int64
	// cells has the state on each node, by the node's id.
	cells map[int32]cellState
}

func mapRowsOf(c *judge.Cluster) (rows []*mapRow) {
	type key struct {
		topic   string
		outcome judge.Verdict
	}
	byKey, troubled := map[key]*mapRow{}, 0
	for _, p := range c.Partitions {
		if p.Verdict != judge.Safe {
			troubled++
		}
	}
	for _, p := range c.Partitions {
		if p.Deleted {
			continue
		}
		row := byKey[key{p.Topic, p.Verdict}]
		if row == nil || p.Verdict != judge.Safe && troubled <= maxMapRows/2 {
			row = &mapRow{first: p, cells: map[int32]cellState{}}
			byKey[key{p.Topic, p.Verdict}], rows = row, append(rows, row)
		}
		row.count++
		for _, r := range p.Replicas {
			row.cells[r.Node.ID] = max(row.cells[r.Node.ID], stateOf(p, r))
		}
		for _, id := range p.Candidates {
			if row.cells[id] == noReplica {
				row.cells[id] = notGivenOrStray
			}
		}
	}
	return rows
}

// clusterMap is the grid of partitions and nodes, with its legend.
func clusterMap(c *judge.Cluster) []g.Node {
	rows, ids := mapRowsOf(c), slices.Clone(c.MissingNodes)
	for _, n := range c.Nodes {
		ids = append(ids, n.ID)
	}
	slices.Sort(ids)
	class := "map"
	if len(ids) > 16 {
		class += " wide"
	}
	var legend g.Group
	for _, state := range cellStates[hasAllOffsets:] {
		legend = append(legend, h.Span(h.B(h.Class(state.class), text(state.sign)), text(state.meaning)))
	}
	body := g.Map(rows[:min(len(rows), maxMapRows)], func(row *mapRow) g.Node {
		name, outcome := row.first.String(), row.first.Verdict
		if row.count > 1 {
			name = row.first.Topic + " × " + table.Count(row.count)
		}
		return h.Tr(h.Th(text(name)), h.Th(h.Class(outcome.String()), text(outcomeTexts[outcome].label)), g.Map(ids, func(id int32) g.Node {
			state := cellStates[row.cells[id]]
			return h.Td(g.If(state.class != "", h.Class(state.class)), text(state.sign))
		}))
	})
	head := h.Tr(h.Th(text("Partition")), h.Th(text("State, on node")), g.Map(ids, func(id int32) g.Node { return h.Td(h.Span(g.Textf("%d", id))) }))
	return []g.Node{h.P(h.Class("legend"), legend), h.Div(h.Class("scroll"), h.Table(h.Class(class), h.THead(head), h.TBody(body))), notShownNote(len(rows)-maxMapRows, "row")}
}

func replicaDrawings(c *judge.Cluster) (nodes []g.Node) {
	troubled := 0
	for _, p := range c.Partitions {
		if len(p.Losses) == 0 {
			continue
		}
		if troubled++; troubled <= maxDrawnPartitions {
			nodes = append(nodes, drawReplicas(p))
		}
	}
	if troubled == 0 {
		return nil
	}
	key := func(class, meaning string) g.Node { return h.Span(h.B(h.Class(class)), text(meaning)) }
	legend := h.P(h.Class("legend"), key("has", "readable"), key("lacks", "only on other nodes"), key("gone", "on no disk"), key("other", "diverged"))
	return slices.Concat([]g.Node{legend}, nodes, []g.Node{notShownNote(troubled-maxDrawnPartitions, "partition")})
}

// drawReplicas draws a bar of offsets for each replica of a partition. It leaves out a long start in which all are alike.
func drawReplicas(p *judge.Partition) g.Node {
	first, end := p.End, p.End
	for _, loss := range p.Losses {
		first = min(first, max(loss.FirstOffset, p.Start))
	}
	for _, r := range p.Replicas {
		end = max(end, r.End.Offset)
	}
	if first -= 5 * (end - first); first < p.Start || first == end {
		first = p.Start
	}
	bar := func(class string, offsets cluster.Ranges) g.Node {
		offsets = offsets.Within(first, end)
		return g.Map(offsets[:min(len(offsets), maxDrawnRanges)], func(r cluster.Range) g.Node {
			scale := 100 / float64(end-first)
			return h.I(h.Class(class), h.Style(fmt.Sprintf("left:%.2f%%;width:%.2f%%", float64(r.First-first)*scale, float64(r.End-r.First)*scale)),
				h.Title("offsets "+offsetSpan(r.First, r.End-1)))
		})
	}
	var rows g.Group
	for i, r := range p.Replicas {
		notes := []string{"ends at " + table.Number(r.End.Offset)}
		var diverged cluster.Ranges
		if r.DivergesAt >= 0 {
			diverged, notes = cluster.Ranges{{First: r.DivergesAt, End: r.End.Offset}}, append(notes, "diverges at "+table.Number(r.DivergesAt))
		}
		switch {
		case r.Dir == "" || r.Missing:
			notes[0] = "no copy"
		case r.Stray:
			notes = append(notes, "set aside")
		case i == 0:
			notes = append(notes, "best")
		}
		if r.Electable {
			notes = append(notes, "may lead")
		}
		lost := cluster.Union(cluster.Range{First: p.Start, End: p.End}).Minus(r.ReadableOffsets()).Minus(r.LackedOffsets)
		rows = append(rows, h.Span(g.Textf("node %d", r.Node.ID)),
			h.Div(h.Class("bar"), bar("has", r.ReadableOffsets()), bar("lacks", r.LackedOffsets), bar("gone", lost), bar("other", diverged)), h.Span(h.Class("dim"), text(strings.Join(notes, ", "))))
	}
	axis := g.If(end > first, h.Div(h.Class("axis dim"), h.Span(text("offset "+table.Number(first))), h.Span(text(table.Number(end)))))
	return h.Article(h.H3(text(p.String()+" "), h.Span(h.Class(p.Verdict.String()), text(outcomeTexts[p.Verdict].label))), h.Div(h.Class("replicas"), rows, axis),
		g.Map(p.Losses, func(l judge.Loss) g.Node { return h.P(text(l.Message)) }))
}

// adviceParagraph shows as code what the advice has in backticks.
func adviceParagraph(f finding.Finding) g.Node {
	parts := []g.Node{h.Code(text(string(f.Code))), text(" ")}
	for i, words := range strings.Split(string(f.Advice), "`") {
		if parts = append(parts, text(words)); i%2 == 1 {
			parts[len(parts)-1] = h.Code(text(words))
		}
	}
	return h.P(parts...)
}
