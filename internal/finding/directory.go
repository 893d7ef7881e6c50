package finding

// The state of a directory.
var (
	OpenTransaction = define("open-transaction", note(Remedy{NoAction,
		"Normal while a producer is running. If read_committed consumers are stuck, run `kseg txn`."}), LocalOnly)

	// Leftover is a file or directory that is no part of a live log: .deleted, .cleaned, -delete, -future or -stray.
	Leftover = define("leftover", note(nothingToDo),
		when(SetAside, note(keepStray)),
		when(Unconfirmed, warning(keepStray)))

	// SwapPending is a .swap log that an interrupted compaction has left.
	SwapPending = define("swap-pending", note(Remedy{NoAction,
		"Keep this file: it may be the only copy of its offsets. The broker puts it in place at start."}))

	// Stranger is a file or directory with a name that the broker refuses.
	Stranger = define("stranger", warning(Remedy{RenameOrMoveAside, "Move it out of the log directory before the broker starts. If " +
		"lost+found is there because this is a mount point, set log.dirs to a directory below it."}), UnexpectedName|NeverTransient)

	FileChanged = define("file-changed", warning(runAgain), MayLackRecords|EndsEarly,
		when(BrokerRunning, note(runAgain)),
		when(Harmless, note(nothingToDo)))
)

var (
	runAgain = Remedy{NoAction, "A broker is writing these files. To read the rest, run again or use a copy."}

	keepStray = Remedy{NoAction, "The broker neither serves nor deletes this directory. Remove it only once you know that " +
		"another replica has its records, or that nobody wants them; `kseg dump` reads it."}
)
