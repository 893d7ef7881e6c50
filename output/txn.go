package output

import (
	"fmt"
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

	headed           *logdir.Partition
	columns          []table.Column
	cells            table.Row
	partitions, open int64
	blocked          int64
}

// Overdue reports whether an open transaction is older than OlderThan.
func (t *Transactions) Overdue(open *txn.Transaction) bool {
	return t.OlderThan >= 0 && t.Now-open.LastTimestamp > t.OlderThan
}

func transactionObject(o row.Object, p *logdir.Partition, x *txn.Transaction) row.Object {
	return o.Partition(p.Topic, p.Number).Word("state", string(x.State)).Int("producerId", x.ProducerID).Int("producerEpoch", int64(x.ProducerEpoch)).
		Int("coordinatorEpoch", int64(x.CoordinatorEpoch)).Int("firstOffset", x.FirstOffset).Int("lastOffset", x.LastOffset).
		Int("records", x.Records).Known("firstTimestamp", x.FirstTimestamp).Known("lastTimestamp", x.LastTimestamp)
}

// Ended prints a transaction that has ended.
func (t *Transactions) Ended(p *logdir.Partition, x *txn.Transaction) error {
	return t.show(func() { t.emit(transactionObject(t.row("transaction"), p, x)) }, func() { t.endedLine(p, x) })
}

func (t *Transactions) endedLine(p *logdir.Partition, x *txn.Transaction) {
	if t.head(p); t.columns == nil {
		offset := table.Digits(x.LastOffset) + 1
		t.columns = []table.Column{
			{Title: "STATE", Width: len(txn.Committed), Left: true}, {Title: "PRODUCER"}, {Title: "EPOCH", Rank: 1}, {Title: "FIRST", Width: offset},
			{Title: "MARKER", Width: offset}, {Title: "RECORDS", Rank: 2}, {Title: "ENDED (UTC)", Width: table.SecondsWidth, Left: true, Rank: 3},
		}
		table.FitColumns(t.columns, t.Width)
		t.Line(t.Paint(table.Bold, table.Heading(t.columns, 0)))
	}
	r := &t.cells
	r.Start(t.buffer[:0], t.columns, 0)
	r.Word(string(x.State))
	r.Int(x.ProducerID)
	r.Int(int64(x.ProducerEpoch))
	r.Int(x.FirstOffset)
	r.Int(x.LastOffset)
	r.Int(x.Records)
	r.Time(x.LastTimestamp)
	t.buffer = t.spill(r.End())
}

func (t *Transactions) head(p *logdir.Partition) {
	if t.headed != p || t.Heading != "" {
		t.headed, t.columns = p, nil
		t.Title(table.FitEnd(p.Path(), t.Width))
	}
}

// Summary prints how a partition stands.
func (t *Transactions) Summary(s *txn.Summary) error {
	t.partitions++
	t.open += int64(len(s.Open))
	t.blocked += int64(min(1, len(s.Open)))
	return t.show(func() { t.summaryRows(s) }, func() { t.summaryTable(s) })
}

func (t *Transactions) summaryTable(s *txn.Summary) {
	if len(s.Open)+len(s.Producers) == 0 && !t.Single && !s.Doubtful && t.headed != s.Partition {
		return
	}
	if t.head(s.Partition); t.columns != nil {
		t.Line("")
	}
	if len(s.Producers) > 0 {
		t.producerTable(s.Producers)
		t.Line("")
	}
	if len(s.Open) > 0 {
		t.openTable(s)
		t.Line("")
	}
	offsets := fmt.Sprintf("Last stable offset %s, high watermark %s, log end offset %s.",
		table.Known(s.LastStableOffset), table.Known(s.HighWatermark), table.Known(s.LogEndOffset))
	if len(s.Open) == 0 {
		t.Paragraph("", "No transaction is open. "+offsets)
	} else {
		t.Paragraph("", fmt.Sprintf("%s A read_committed consumer stops at %d.", offsets, s.LastStableOffset))
		t.abortCommands(s)
	}
	if s.Doubtful {
		t.Paragraph("", "Part of the log is damaged or missing, and may have held markers. Check another replica before acting on this.")
	}
}

func (t *Transactions) openTable(s *txn.Summary) {
	var rows [][]string
	for _, x := range s.Open {
		state, age := string(x.State), "-"
		if t.Overdue(x) {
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
	t.Report([]table.Column{
		{Title: "STATE", Left: true}, {Title: "PRODUCER"}, {Title: "EPOCH"}, {Title: "FIRST"}, {Title: "LAST", Rank: 2}, {Title: "RECORDS", Rank: 1},
		{Title: "LAST WRITE (UTC)", Left: true, Rank: 3}, {Title: "AGE"}, {Title: "OFFSETS SINCE"},
	}, rows)
}

func (t *Transactions) producerTable(producers []*txn.Producer) {
	var rows [][]string
	for _, p := range producers {
		rows = append(rows, []string{
			table.Number(p.ID), table.Number(int64(p.Epoch)), table.Known(int64(p.LastSequence)), table.Known(p.LastOffset),
			table.Time(p.LastTimestamp, table.SecondsWidth), table.Known(p.OpenTransactionStart), table.Count(p.Duplicates), table.Count(p.Skips),
		})
	}
	t.Report([]table.Column{
		{Title: "PRODUCER"}, {Title: "EPOCH"}, {Title: "SEQUENCE"}, {Title: "LAST OFFSET", Rank: 1},
		{Title: "LAST WRITE (UTC)", Left: true, Rank: 2}, {Title: "OPEN TXN"}, {Title: "DUPLICATES"}, {Title: "SKIPS"},
	}, rows)
}

func (t *Transactions) abortCommands(s *txn.Summary) {
	if s.Partition.Lone {
		t.Paragraph("", "This is one file of a partition, so the marker may be in the next. Run txn on the whole directory.")
		return
	}
	t.Paragraph("", "If the coordinator does not know the transaction (find-hanging tells), this aborts it, and discards its records:")
	for _, x := range s.Open {
		t.Line("  " + abortCommand(s.Partition, x))
	}
}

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

func (t *Transactions) summaryRows(s *txn.Summary) {
	for _, x := range s.Open {
		t.emit(transactionObject(t.row("transaction"), s.Partition, x).Text("abortCommand", abortCommand(s.Partition, x)))
	}
	for _, p := range s.Producers {
		t.emit(t.row("producer").Partition(s.Partition.Topic, s.Partition.Number).Int("producerId", p.ID).Int("producerEpoch", int64(p.Epoch)).
			Int("lastSequence", int64(p.LastSequence)).Int("openTransactionStart", p.OpenTransactionStart).
			Known("lastOffset", p.LastOffset).Known("lastTimestamp", p.LastTimestamp).Int("duplicates", p.Duplicates).Int("skips", p.Skips))
	}
	t.emit(t.row("txnSummary").Partition(s.Partition.Topic, s.Partition.Number).Int("open", int64(len(s.Open))).Known("lastStableOffset", s.LastStableOffset).
		Known("highWatermark", s.HighWatermark).Known("logEndOffset", s.LogEndOffset).Bool("damaged", s.Doubtful))
}

// End sums up, if there were several partitions.
func (t *Transactions) End() error { return t.show(nil, t.total) }

func (t *Transactions) total() {
	if t.EndFindings(); !t.Single && t.partitions > 0 {
		t.Section()
		t.Paragraph("", fmt.Sprintf("%s, in %d of %s.", table.Counted(t.open, "open transaction"), t.blocked, table.Counted(t.partitions, "partition")))
	}
}
