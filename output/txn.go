package output

import (
	"fmt"
	"slices"
	"strings"

	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
	"kseg/internal/row"
	"kseg/output/table"
)

// Transactions prints the answer of the txn command.
type Transactions struct {
	*Printer
	// Now is the time that ages count up to, and OlderThan the age that is too
	// old, or -1. Both are in milliseconds.
	Now, OlderThan int64
	// Single says that there is one partition, which is shown even if nothing is open.
	Single bool
	// All says that Ended is given each transaction.
	All bool

	// titledPartition is the partition whose title was printed last.
	titledPartition *logdir.Partition
	// endedColumns are those of that partition's table of ended transactions. They are nil before its first line.
	endedColumns              []table.Column
	endedRow                  table.Row
	partitionCount, openCount int64
	partitionsWithOpen        int64
	// hangCounts counts the open transactions by whether they will end, may hang or hang.
	hangCounts [3]int64
}

// Overdue reports whether an open transaction is older than OlderThan.
func (t *Transactions) Overdue(open *txn.Transaction) bool {
	return t.OlderThan >= 0 && t.Now-open.LastTimestamp > t.OlderThan
}

func addTransactionFields(o row.Object, p *logdir.Partition, x *txn.Transaction) row.Object {
	o = o.Partition(p.Topic, p.Number).Word("state", string(x.State)).Int("producerId", x.ProducerID).Int("producerEpoch", int64(x.ProducerEpoch)).
		Int("coordinatorEpoch", int64(x.CoordinatorEpoch)).Int("firstOffset", x.FirstOffset).Int("lastOffset", x.LastOffset).
		Int("records", x.Records).IntOrNull("firstTimestamp", x.FirstTimestamp).IntOrNull("lastTimestamp", x.LastTimestamp)
	if entry := x.HangCheck.Entry; entry != nil {
		o = o.String("transactionalId", entry.TransactionalID).StringOrNull("coordinatorState", string(entry.Status))
	} else {
		o = o.Null("transactionalId").Null("coordinatorState")
	}
	if x.HangCheck.Prediction == txn.MayHang {
		o = o.Null("hanging")
	} else {
		o = o.Bool("hanging", x.HangCheck.Prediction == txn.Hangs)
	}
	return o.Bool("markerLost", x.LostMarker != nil && x.State != txn.Open).StringOrNull("reason", reasonOf(x)).StringOrNull("dir", p.Dir).IntOrNull("nodeId", int64(p.NodeID()))
}

// reasonOf says why a transaction does or does not hang, or how its outcome is known if its marker is lost.
func reasonOf(x *txn.Transaction) string {
	switch {
	case x.LostMarker == nil:
		return x.HangCheck.Why
	case x.State == txn.Open:
		return x.HangCheck.Why + " Its marker may have been among the offsets that are lost."
	}
	return x.LostMarker.Why
}

// Ended prints a transaction that has ended.
func (t *Transactions) Ended(p *logdir.Partition, x *txn.Transaction) error {
	return t.show(func() { t.emit(addTransactionFields(t.newRow("transaction"), p, x)) }, func() { t.printEnded(p, x) })
}

func (t *Transactions) printEnded(p *logdir.Partition, x *txn.Transaction) {
	if t.printTitle(p); t.endedColumns == nil {
		offset := table.Digits(x.LastOffset) + 1
		t.endedColumns = []table.Column{
			{Title: "STATE", Width: len(txn.Committed), Left: true}, {Title: "PRODUCER"}, {Title: "EPOCH", Rank: 1}, {Title: "FIRST", Width: offset},
			{Title: "MARKER", Width: offset}, {Title: "RECORDS", Rank: 2}, {Title: "ENDED (UTC)", Width: table.SecondsWidth, Left: true, Rank: 3},
		}
		table.FitColumns(t.endedColumns, t.Width)
		t.Line(t.Paint(table.Bold, table.Heading(t.endedColumns, 0)))
	}
	r := &t.endedRow
	r.Start(t.buffer[:0], t.endedColumns, 0)
	r.Word(string(x.State))
	r.Int(x.ProducerID)
	r.Int(int64(x.ProducerEpoch))
	r.Int(x.FirstOffset)
	r.Int(x.LastOffset)
	r.Int(x.Records)
	r.Time(x.LastTimestamp)
	t.buffer = t.writeAndReset(r.End())
}

func (t *Transactions) printTitle(p *logdir.Partition) {
	if t.titledPartition != p || t.Heading != "" {
		t.titledPartition, t.endedColumns = p, nil
		t.Title(table.FitEnd(p.Path(), t.Width))
	}
}

// Summary prints a partition's state at the end of its log.
func (t *Transactions) Summary(s *txn.Summary) error {
	t.partitionCount++
	t.openCount += int64(len(s.Open))
	t.partitionsWithOpen += int64(min(1, len(s.Open)))
	for _, x := range s.Open {
		t.hangCounts[x.HangCheck.Prediction]++
	}
	return t.show(func() { t.emitSummary(s) }, func() { t.printSummary(s) })
}

func (t *Transactions) printSummary(s *txn.Summary) {
	if len(s.Open)+len(s.Producers)+len(s.LostMarkers) == 0 && !t.Single && !s.Incomplete && t.titledPartition != s.Partition {
		return
	}
	if t.printTitle(s.Partition); t.endedColumns != nil {
		t.Line("")
	}
	if len(s.Producers) > 0 {
		t.printProducers(s.Producers)
		t.Line("")
	}
	t.printLostMarkers(s.LostMarkers)
	if len(s.Open) > 0 {
		t.printOpen(s)
		t.Line("")
	}
	offsets := fmt.Sprintf("Last stable offset %s, high watermark %s, log end offset %s.",
		table.NumberOrDash(s.LastStableOffset), table.NumberOrDash(s.HighWatermark), table.NumberOrDash(s.LogEndOffset))
	if len(s.Open) == 0 {
		t.Paragraph("", "No transaction is open. "+offsets)
	} else {
		t.Paragraph("", fmt.Sprintf("%s A read_committed consumer stops at %d.", offsets, s.LastStableOffset))
		t.printHangChecks(s)
	}
	if s.Incomplete {
		t.Paragraph("", "Part of the log is damaged or missing, and may have held markers. Check another replica before acting on this.")
	}
}

func (t *Transactions) printOpen(s *txn.Summary) {
	var rows [][]string
	for _, x := range s.Open {
		state, age := string(x.State), "-"
		if x.HangCheck.Prediction == txn.Hangs {
			state = "hanging"
		} else if t.Overdue(x) {
			state = "overdue"
		}
		if x.LastTimestamp >= 0 {
			age = table.Duration(t.Now - x.LastTimestamp)
		}
		rows = append(rows, []string{
			state, table.Number(x.ProducerID), table.Number(int64(x.ProducerEpoch)), table.Number(x.FirstOffset), table.Number(x.LastOffset), table.Count(x.Records),
			table.Time(x.LastTimestamp, table.SecondsWidth), age, table.Count(max(0, s.LogEndOffset-1-x.LastOffset)),
		})
	}
	t.Table([]table.Column{
		{Title: "STATE", Left: true}, {Title: "PRODUCER"}, {Title: "EPOCH"}, {Title: "FIRST"}, {Title: "LAST", Rank: 2}, {Title: "RECORDS", Rank: 1},
		{Title: "LAST WRITE (UTC)", Left: true, Rank: 3}, {Title: "AGE"}, {Title: "OFFSETS SINCE"},
	}, rows)
}

func (t *Transactions) printProducers(producers []*txn.Producer) {
	var rows [][]string
	for _, p := range producers {
		rows = append(rows, []string{
			table.Number(p.ID), table.Number(int64(p.Epoch)), table.NumberOrDash(int64(p.LastSequence)), table.NumberOrDash(p.LastOffset),
			table.Time(p.LastTimestamp, table.SecondsWidth), table.NumberOrDash(p.OpenTransactionStart), table.Count(p.Duplicates), table.Count(p.Skips),
		})
	}
	t.Table([]table.Column{
		{Title: "PRODUCER"}, {Title: "EPOCH"}, {Title: "SEQUENCE"}, {Title: "LAST OFFSET", Rank: 1},
		{Title: "LAST WRITE (UTC)", Left: true, Rank: 2}, {Title: "OPEN TXN"}, {Title: "DUPLICATES"}, {Title: "SKIPS"},
	}, rows)
}

// printLostMarkers lists the transactions that have ended and whose marker is lost.
func (t *Transactions) printLostMarkers(lost []*txn.Transaction) {
	var rows [][]string
	var reasons []string
	for _, x := range lost {
		if x.State == txn.Open {
			continue
		}
		if !slices.Contains(reasons, x.LostMarker.Why) {
			reasons = append(reasons, x.LostMarker.Why)
		}
		marker := table.Number(x.LostMarker.From)
		if x.LostMarker.To != x.LostMarker.From {
			marker += "-" + strings.TrimPrefix(table.NumberOrDash(x.LostMarker.To), "-")
		}
		rows = append(rows, []string{
			string(x.State), table.Number(x.ProducerID), table.Number(x.FirstOffset), table.Count(x.Records), marker,
			fmt.Sprintf("[%d]", slices.Index(reasons, x.LostMarker.Why)+1),
		})
	}
	if len(rows) == 0 {
		return
	}
	t.Table([]table.Column{
		{Title: "OUTCOME", Left: true}, {Title: "PRODUCER"}, {Title: "FIRST"}, {Title: "RECORDS", Rank: 1}, {Title: "MARKER LOST AT"}, {Title: "WHY"},
	}, rows)
	for i, reason := range reasons {
		t.Paragraph("", fmt.Sprintf("[%d] %s", i+1, reason))
	}
	t.Paragraph("", "A broker reads only the markers, so it may serve or withhold these records wrongly until `kseg repair` has written them back.")
	t.Line("")
}

// printHangChecks says of each open transaction whether it hangs, and offers the abort for one that does or may.
func (t *Transactions) printHangChecks(s *txn.Summary) {
	if s.Partition.Standalone {
		t.Paragraph("", "This is one file of a partition, so the marker may be in the next. Run txn on the whole directory.")
		return
	}
	for _, x := range s.Open {
		who, entry := fmt.Sprintf("Producer %d", x.ProducerID), x.HangCheck.Entry
		if entry != nil {
			who += " (" + table.Fit(entry.TransactionalID, t.Width-len("():")) + ")"
		}
		t.Line("")
		if x.HangCheck.NeedsRepair {
			t.Paragraph("", who+" needs a repair, not an abort. "+table.Printable(x.HangCheck.Why)+
				" Let a replica that has the lost records lead, or stop the broker and run `kseg repair`.")
			continue
		}
		switch x.HangCheck.Prediction {
		case txn.Hangs:
			t.Paragraph("", who+" hangs. "+table.Printable(reasonOf(x))+" This aborts it, and discards its records:")
		case txn.MayHang:
			t.Paragraph("", who+" may hang. "+table.Printable(reasonOf(x))+" If find-hanging lists it, this aborts it, and discards its records:")
		default:
			text := who + " does not hang. " + table.Printable(reasonOf(x))
			if entry != nil && entry.Deadline >= 0 && entry.ProducerID == x.ProducerID {
				text += " It times out at " + table.Time(entry.Deadline, table.SecondsWidth) + " UTC."
			}
			t.Paragraph("", text)
			continue
		}
		t.Line("  " + abortCommand(s.Partition, x))
	}
}

// shellSafe has the characters that need no quotes in a shell.
const shellSafe = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

// abortCommand is the command that clears a hanging transaction.
func abortCommand(p *logdir.Partition, x *txn.Transaction) string {
	topic, partition := "TOPIC", "PARTITION"
	if p.Topic != "" {
		topic, partition = table.Printable(p.Topic), table.Number(int64(p.Number))
	}
	// Kafka's parser would take a name that starts with a dash for a flag.
	joiner := " "
	if topic[0] == '-' {
		joiner = "="
	}
	if strings.Trim(topic, shellSafe) != "" || topic[0] == '-' {
		topic = "'" + strings.ReplaceAll(topic, "'", `'\''`) + "'"
	}
	return fmt.Sprintf("kafka-transactions.sh --bootstrap-server HOST:PORT abort --topic%s%s --partition %s --start-offset %d",
		joiner, topic, partition, x.FirstOffset)
}

func (t *Transactions) emitSummary(s *txn.Summary) {
	for _, x := range s.LostMarkers {
		if !t.All && x.State != txn.Open {
			t.emit(addTransactionFields(t.newRow("transaction"), s.Partition, x))
		}
	}
	for _, x := range s.Open {
		command := abortCommand(s.Partition, x)
		if x.HangCheck.Prediction == txn.WillEnd || x.HangCheck.NeedsRepair {
			command = ""
		}
		t.emit(addTransactionFields(t.newRow("transaction"), s.Partition, x).StringOrNull("abortCommand", command))
	}
	for _, p := range s.Producers {
		t.emit(t.newRow("producer").Partition(s.Partition.Topic, s.Partition.Number).Int("producerId", p.ID).Int("producerEpoch", int64(p.Epoch)).
			Int("lastSequence", int64(p.LastSequence)).Int("openTransactionStart", p.OpenTransactionStart).
			IntOrNull("lastOffset", p.LastOffset).IntOrNull("lastTimestamp", p.LastTimestamp).Int("duplicates", p.Duplicates).Int("skips", p.Skips).
			IntOrNull("nodeId", int64(s.Partition.NodeID())))
	}
	t.emit(t.newRow("txnSummary").Partition(s.Partition.Topic, s.Partition.Number).Int("open", int64(len(s.Open))).IntOrNull("lastStableOffset", s.LastStableOffset).
		IntOrNull("highWatermark", s.HighWatermark).IntOrNull("logEndOffset", s.LogEndOffset).Bool("damaged", s.Incomplete).
		IntOrNull("nodeId", int64(s.Partition.NodeID())))
}

// End sums up, if there were several partitions.
func (t *Transactions) End() error { return t.show(nil, t.printTotal) }

func (t *Transactions) printTotal() {
	if t.EndFindings(); !t.Single && t.partitionCount > 0 {
		t.Section()
		text := fmt.Sprintf("%s, in %d of %s.", table.CountOf(t.openCount, "open transaction"), t.partitionsWithOpen, table.CountOf(t.partitionCount, "partition"))
		if t.openCount > 0 {
			text += fmt.Sprintf(" Hanging: %d. Not known: %d.", t.hangCounts[txn.Hangs], t.hangCounts[txn.MayHang])
		}
		t.Paragraph("", text)
	}
}
