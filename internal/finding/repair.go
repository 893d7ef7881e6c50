package finding

// What salvage and repair add.
var (
	RecordsLost = define("records-lost", fault(Lost, Remedy{NoAction, "Keep the files that were set aside: `kseg dump` and " +
		"`kseg explain` may still show parts of these records."}),
		given(InSyncElsewhere, fault(Lost, Remedy{NoAction, "Fetching from that replica loses nothing, and is better than this " +
			"repair. If its broker is sound and leads the partition, apply the plan, then move the partition's folder out of " +
			"the log directory before the start: the broker fetches it again. Do not let this copy lead."})))
	MarkerRestored = define("marker-restored", warning(Remedy{NoAction, "Nothing to do, unless the lost offsets held records " +
		"of this transaction: consumers get only the part of it that is left."}))
	EpochsLost = define("epochs-lost", warning(Remedy{AskOperator, "If the topic is in tiered storage, do not start a broker on " +
		"this: it deletes the remote segments of the epochs that the file lacks. Copy leader-epoch-checkpoint from another replica."}))
)

// InSyncElsewhere is what the metadata log says of a partition that has lost records here.
const InSyncElsewhere Circumstance = "another broker has an in-sync replica"
