package output

import (
	"fmt"
	"slices"
	"strings"

	"kseg/internal/finding"
	"kseg/internal/inventory"
	"kseg/internal/judge"
	"kseg/output/table"
)

// outcomeTexts has each outcome's words. verdict, its colour and sentence are for the cluster, label is for one partition,
// and counted follows a count of partitions.
var outcomeTexts = [...]struct{ colour, verdict, sentence, label, counted string }{
	judge.Safe:     {table.Green, "NO LOSS FOUND", "These disks show no loss, and starting every node causes none.", "whole", ""},
	judge.Doubtful: {table.Yellow, "PROBABLY NO LOSS", "Nothing that is known to be committed is lost, but see the warnings.", "in doubt", "in doubt"},
	judge.Damaged:  {table.Red, "NEEDS REPAIR", "Repair the damage before the start.", "damaged", "damaged"},
	judge.Unknown:  {table.Red, "NOT KNOWN", "What was given does not show whether the start is safe.", "not known", "not known"},
	judge.Lost:     {table.Red, "RECORDS LOST", "Some records are on no disk that was given.", "lost", "with records on no disk"},
	judge.NoQuorum: {table.Red, "NO QUORUM", "The controllers cannot elect a leader, so no broker will start.", "", ""},
	judge.MayLose:  {table.Red, "MAY LOSE RECORDS", "Do not start the cluster: a race decides whether it throws records away.", "may lose", "that may lose records"},
	judge.WillLose: {table.Red, "WILL LOSE RECORDS", "Do not start the cluster: it will throw records away.", "will lose", "that will lose records"},
}

// verdictSentence says what the outcome means, and counts the partitions of each outcome.
func verdictSentence(c *judge.Cluster) string {
	if c.OneNodeGiven {
		return fmt.Sprintf("Whether an election drops records depends on the other replicas. Give every node, or its inventory (not given: %s).", nodesText(c.MissingNodes))
	}
	var counts [len(outcomeTexts)]int64
	for _, p := range c.Partitions {
		counts[p.Verdict]++
	}
	sentence := outcomeTexts[c.Verdict].sentence
	if slices.ContainsFunc(c.Nodes, func(n *judge.Node) bool { return !n.KRaft }) {
		sentence += " Under ZooKeeper, no file says who is elected. Started under KRaft, such a node sets every partition aside."
	}
	var parts []string
	for outcome, count := range slices.Backward(counts[:]) {
		if count > 0 && judge.Verdict(outcome) != judge.Safe {
			parts = append(parts, table.Count(count)+" "+outcomeTexts[outcome].counted)
		}
	}
	sentence += fmt.Sprintf(" Compared %s on %s", table.CountOf(int64(len(c.Partitions)), "partition"), table.CountOf(int64(len(c.Nodes)), "node"))
	if len(parts) > 0 {
		sentence += ": " + strings.Join(parts, ", ")
	}
	return sentence + "."
}

// lossSentences name the partitions that have, or may have, lost records already. The verdict may not say so, since a
// start that would lose more decides it.
func lossSentences(c *judge.Cluster) (facts []string) {
	var lost, unknownEnds []string
	for _, p := range c.Partitions {
		if slices.ContainsFunc(p.Losses, func(l judge.Loss) bool { return l.Verdict == judge.Lost }) {
			lost = append(lost, p.String())
		} else if slices.ContainsFunc(p.Losses, func(l judge.Loss) bool { return l.Code == finding.EndUnknown }) {
			unknownEnds = append(unknownEnds, p.String())
		}
	}
	if len(lost) > 0 {
		facts = append(facts, "Already lost, in whole or in part: "+finding.JoinFirst(lost, 4)+".")
	}
	if len(unknownEnds) > 0 {
		facts = append(facts, "May have had later records than any disk shows: "+finding.JoinFirst(unknownEnds, 2)+".")
	}
	allRead := len(c.MissingNodes) == 0 && !slices.ContainsFunc(c.Nodes, (*judge.Node).CannotBeJudged)
	if len(facts) == 0 && c.Verdict >= judge.MayLose && allRead && len(c.Findings) == 0 {
		facts = append(facts, "The disks show no loss so far: the records at risk are still on some node.")
	}
	return facts
}

// clusterSentences describe the losses, the quorum and the nodes, the worst first.
func clusterSentences(c *judge.Cluster) []string {
	facts := lossSentences(c)
	for _, f := range c.Findings {
		facts = append(facts, f.Message)
	}
	for _, kind := range []struct {
		label string
		holds func(*judge.Node) bool
	}{
		{"Will not start", func(n *judge.Node) bool { return !n.Starts }},
		{"Not read in full", func(n *judge.Node) bool { return len(n.Failures) > 0 }},
		{"With errors that kseg verify lists", func(n *judge.Node) bool {
			return slices.ContainsFunc(n.Findings, func(f finding.Finding) bool { return f.Severity == finding.Error })
		}},
		{"Running, so a follower's lag is no loss", func(n *judge.Node) bool { return n.Running }},
	} {
		var names []string
		for _, n := range c.Nodes {
			if kind.holds(n) {
				names = append(names, fmt.Sprintf("node %d", n.ID))
			}
		}
		if len(names) > 0 {
			facts = append(facts, kind.label+": "+finding.JoinFirst(names, 5)+".")
		}
	}
	return facts
}

func (p *Printer) printClusterVerdict(c *judge.Cluster) {
	if c == nil {
		return
	}
	p.Section()
	p.Paragraph("", "Cluster "+c.ID+":")
	colour := outcomeTexts[c.Verdict].colour
	if c.OneNodeGiven {
		colour = table.Yellow
	}
	p.Status(colour, outcomeTexts[c.Verdict].verdict, verdictSentence(c))
	facts := clusterSentences(c)
	for _, fact := range facts[:min(len(facts), 4)] {
		p.Paragraph("  ", fact)
	}
}

func (p *Printer) emitVerdict(c *judge.Cluster) {
	var ids []int32
	for _, n := range c.Nodes {
		ids = append(ids, n.ID)
	}
	p.emit(p.newRow("verdict").StringOrNull("clusterId", c.ID).Word("outcome", c.Verdict.String()).Int32s("nodes", ids).Int32s("missingNodes", c.MissingNodes).
		Int32s("voters", c.Voters).Int32s("metadataLeaders", c.QuorumCandidates).String("message", verdictSentence(c)))
}

// emitReplicasAndVerdict prints each copy that a broker would serve, and then the verdict.
func (p *Printer) emitReplicasAndVerdict(c *judge.Cluster) {
	if c == nil {
		return
	}
	for _, partition := range c.Partitions {
		best := true
		for _, r := range partition.Replicas {
			if r.Stray {
				continue
			}
			o := p.newRow("replica").Partition(r.Topic, r.Partition).Int("nodeId", int64(r.Node.ID)).Int("logStartOffset", r.Start).
				Int("logEndOffset", r.End.Offset).IntOrNull("lastEpoch", int64(r.End.Epoch)).Int("lacks", r.LackedOffsets.Count())
			if r.Node.KRaft {
				o = o.Bool("electable", r.Electable)
			} else {
				o = o.Null("electable")
			}
			p.emit(o.Bool("best", best).IntOrNull("divergesAt", r.DivergesAt).StringOrNull("topicId", partition.TopicID).StringOrNull("dir", r.Dir))
			best = false
		}
	}
	p.emitVerdict(c)
}

// StdoutIsTerminal reports whether standard output is a terminal.
func (p *Printer) StdoutIsTerminal() bool { return p.stdoutIsTerminal }

// Inventory says that a node's file was written.
func (p *Printer) Inventory(n *inventory.Node, path string, size int64) error {
	return p.show(func() {
		p.emit(p.newRow("inventory").IntOrNull("nodeId", int64(n.ID)).String("file", path).Int("bytes", size).Int("partitions", n.Totals.Partitions))
	}, func() {
		p.Paragraph("", fmt.Sprintf("Wrote %s (%s): node %s, with %s.", path, table.Size(size), table.NumberOrDash(int64(n.ID)), table.CountOf(n.Totals.Partitions, "partition")))
	})
}
