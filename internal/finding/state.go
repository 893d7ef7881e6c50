package finding

// Findings of the commands that replay a log: topics, cluster and groups.
var (
	HistoryGone = define("history-gone", warning(Remedy{NoAction,
		"Ask for a later time, or give an older copy of these disks, such as a backup."}))

	RecordSkipped = define("record-skipped", warning(Remedy{NoAction,
		"If a newer Kafka wrote it, use a newer kseg. `kseg dump --records` shows the record's bytes."}))
)
