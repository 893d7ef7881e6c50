package output

import (
	"fmt"
	"strings"

	"kseg/internal/logdir"
	"kseg/internal/replay/txn"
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
	columns          []column
	cells            row
	clock            clock
	partitions, open int64
	blocked          int64
}

// Overdue reports whether an open transaction is older than OlderThan.
func (t *Transactions) Overdue(open *txn.Transaction) bool {
	return t.OlderThan >= 0 && t.Now-open.LastTimestamp > t.OlderThan
}

func transactionObject(o object, p *logdir.Partition, x *txn.Transaction) object {
	return o.partition(p).word("state", string(x.State)).int("producerId", x.ProducerID).int("producerEpoch", int64(x.ProducerEpoch)).
		int("coordinatorEpoch", int64(x.CoordinatorEpoch)).int("firstOffset", x.FirstOffset).int("lastOffset", x.LastOffset).
		int("records", x.Records).known("firstTimestamp", x.FirstTimestamp).known("lastTimestamp", x.LastTimestamp)
}

// Ended prints a transaction that has ended.
func (t *Transactions) Ended(p *logdir.Partition, x *txn.Transaction) error {
	if t.json {
		return t.emit(transactionObject(t.object("transaction"), p, x))
	}
	if t.head(p); t.columns == nil {
		offset := digits(x.LastOffset) + 1
		t.columns = []column{
			{title: "STATE", width: len(txn.Committed), left: true}, {title: "PRODUCER"}, {title: "EPOCH", rank: 1}, {title: "FIRST", width: offset},
			{title: "MARKER", width: offset}, {title: "RECORDS", rank: 2}, {title: "ENDED (UTC)", width: secondsWidth, left: true, rank: 3},
		}
		fitColumns(t.columns, t.style.width)
		t.line(t.style.paint(bold, heading(t.columns, 0)))
	}
	r := &t.cells
	r.start(t.row[:0], t.columns, 0)
	r.word(string(x.State))
	r.int(x.ProducerID)
	r.int(int64(x.ProducerEpoch))
	r.int(x.FirstOffset)
	r.int(x.LastOffset)
	r.int(x.Records)
	r.time(&t.clock, x.LastTimestamp)
	t.row = r.end()
	_, err := t.Write(t.row)
	return err
}

func (t *Transactions) head(p *logdir.Partition) {
	if t.headed != p || t.findings.file != "" {
		t.headed, t.columns = p, nil
		t.title(fitEnd(p.Path(), t.style.width))
	}
}

// Summary prints how a partition stands.
func (t *Transactions) Summary(s *txn.Summary) error {
	t.partitions++
	t.open += int64(len(s.Open))
	t.blocked += int64(min(1, len(s.Open)))
	if t.json {
		return t.summaryJSON(s)
	}
	if len(s.Open)+len(s.Producers) == 0 && !t.Single && !s.Doubtful && t.headed != s.Partition {
		return nil
	}
	if t.head(s.Partition); t.columns != nil {
		t.line("")
	}
	if len(s.Producers) > 0 {
		t.producerTable(s.Producers)
		t.line("")
	}
	if len(s.Open) > 0 {
		t.openTable(s)
		t.line("")
	}
	offsets := fmt.Sprintf("Last stable offset %s, high watermark %s, log end offset %s.",
		knownNumber(s.LastStableOffset), knownNumber(s.HighWatermark), knownNumber(s.LogEndOffset))
	if len(s.Open) == 0 {
		t.paragraph("", "No transaction is open. "+offsets)
	} else {
		t.paragraph("", fmt.Sprintf("%s A read_committed consumer stops at %d.", offsets, s.LastStableOffset))
		t.abortCommands(s)
	}
	if s.Doubtful {
		t.paragraph("", "Part of the log is damaged or missing, and may have held markers. Check another replica before acting on this.")
	}
	return t.Flush()
}

func (t *Transactions) openTable(s *txn.Summary) {
	var rows [][]string
	for _, x := range s.Open {
		state, age := string(x.State), "-"
		if t.Overdue(x) {
			state = "overdue"
		}
		if x.LastTimestamp >= 0 {
			age = duration(t.Now - x.LastTimestamp)
		}
		rows = append(rows, []string{
			state, number(x.ProducerID), number(int64(x.ProducerEpoch)), number(x.FirstOffset), number(x.LastOffset), count(x.Records),
			timeText(x.LastTimestamp, secondsWidth), age, count(max(0, s.LogEndOffset-1-x.LastOffset)),
		})
	}
	t.report([]column{
		{title: "STATE", left: true}, {title: "PRODUCER"}, {title: "EPOCH"}, {title: "FIRST"}, {title: "LAST", rank: 2}, {title: "RECORDS", rank: 1},
		{title: "LAST WRITE (UTC)", left: true, rank: 3}, {title: "AGE"}, {title: "OFFSETS SINCE"},
	}, rows)
}

func (t *Transactions) producerTable(producers []*txn.Producer) {
	var rows [][]string
	for _, p := range producers {
		rows = append(rows, []string{
			number(p.ID), number(int64(p.Epoch)), knownNumber(int64(p.LastSequence)), knownNumber(p.LastOffset),
			timeText(p.LastTimestamp, secondsWidth), knownNumber(p.OpenTransactionStart), count(p.Duplicates), count(p.Skips),
		})
	}
	t.report([]column{
		{title: "PRODUCER"}, {title: "EPOCH"}, {title: "SEQUENCE"}, {title: "LAST OFFSET", rank: 1},
		{title: "LAST WRITE (UTC)", left: true, rank: 2}, {title: "OPEN TXN"}, {title: "DUPLICATES"}, {title: "SKIPS"},
	}, rows)
}

func (t *Transactions) abortCommands(s *txn.Summary) {
	if s.Partition.Lone {
		t.paragraph("", "This is one file of a partition, so the marker may be in the next. Run txn on the whole directory.")
		return
	}
	t.paragraph("", "If the coordinator does not know the transaction (find-hanging tells), this aborts it, and discards its records:")
	for _, x := range s.Open {
		t.line("  " + abortCommand(s.Partition, x))
	}
}

const shellSafe = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

// abortCommand is the command that clears a hanging transaction.
func abortCommand(p *logdir.Partition, x *txn.Transaction) string {
	topic, partition := "TOPIC", "PARTITION"
	if p.Topic != "" {
		topic, partition = printable(p.Topic), number(int64(p.Number))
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

func (t *Transactions) summaryJSON(s *txn.Summary) error {
	// The errors of emit are sticky.
	for _, x := range s.Open {
		_ = t.emit(transactionObject(t.object("transaction"), s.Partition, x).text("abortCommand", abortCommand(s.Partition, x)))
	}
	for _, p := range s.Producers {
		_ = t.emit(t.object("producer").partition(s.Partition).int("producerId", p.ID).int("producerEpoch", int64(p.Epoch)).
			int("lastSequence", int64(p.LastSequence)).int("openTransactionStart", p.OpenTransactionStart).
			known("lastOffset", p.LastOffset).known("lastTimestamp", p.LastTimestamp).int("duplicates", p.Duplicates).int("skips", p.Skips))
	}
	return t.emit(t.object("txnSummary").partition(s.Partition).int("open", int64(len(s.Open))).known("lastStableOffset", s.LastStableOffset).
		known("highWatermark", s.HighWatermark).known("logEndOffset", s.LogEndOffset).bool("damaged", s.Doubtful))
}

// End sums up, if there were several partitions.
func (t *Transactions) End() error {
	if t.EndFindings(); !t.json && !t.Single && t.partitions > 0 {
		t.section()
		t.paragraph("", fmt.Sprintf("%s, in %d of %s.", counted(t.open, "open transaction"), t.blocked, counted(t.partitions, "partition")))
	}
	return t.Flush()
}
