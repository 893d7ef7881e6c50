package finding

// What the commands that replay a log into its state add.
var (
	HistoryGone = define("history-gone", warning(Remedy{NoAction,
		"Ask for a later time, or give an older copy of these disks, such as a backup."}))

	RecordSkipped = define("record-skipped", warning(Remedy{NoAction,
		"If a newer Kafka wrote it, use a newer kseg. `kseg dump --records` shows the record's bytes."}))
)
