package finding

// Conditions of logs that disagree with each other.
const (
	OtherReplicas Condition = "another replica may have the records that this one lacks"
	NeedsAllNodes Condition = "a log that needs a record has other replicas"
	Appended      Condition = "the plan appends the records that put it right"
	// InTransactionLog is the condition of a finding in a transaction coordinator's log.
	InTransactionLog Condition = "it is in __transaction_state"
)

// Faults that show only when a node's logs are compared with each other.
var (
	ProducerIDsReused = define("producer-ids-reused", errorWith(WrongAnswers, Remedy{AppendRecords, "Before the broker starts, run " +
		"`kseg repair`, which appends a record to the metadata log that skips these ids. If there is a later copy of the " +
		"metadata log, restore that one."}),
		when(OtherReplicas, warning(Remedy{NoAction, "Nothing to do if another controller has a longer metadata log. " + keepProducersStopped})),
		when(NeedsAllNodes, errorWith(WrongAnswers, Remedy{NoAction, repairAll + "which skips these ids. " + keepProducersStopped})),
		when(Appended, warning(Remedy{NoAction, "The metadata log is older than the data. Check that the later changes to " +
			"topics, settings and ACLs are not missing."})))

	// CoordinatorBehind is a __transaction_state that is older than a partition.
	CoordinatorBehind = define("coordinator-behind", errorWith(BlocksReaders, Remedy{AppendRecords, "Before the broker starts, run " +
		"`kseg repair`, which ends the producer's transactions and raises its epoch. Kafka's abort command would free the " +
		"partitions, but not the transactional id."}),
		when(OtherReplicas, errorWith(BlocksReaders, checkOtherReplicas)),
		when(NeedsAllNodes, errorWith(BlocksReaders, Remedy{NoAction, repairAll + "which ends the producer's transactions and raises its epoch."})),
		when(Appended, warning(restartProducer)))

	MarkerMissing = define("marker-missing", errorWith(BlocksReaders, Remedy{AppendRecords, "Before the broker starts, run " +
		"`kseg repair`, which appends the marker. Do not abort a transaction that committed."}),
		when(OtherReplicas, errorWith(BlocksReaders, checkOtherReplicas)),
		when(NeedsAllNodes, errorWith(BlocksReaders, Remedy{NoAction, repairAll + "which appends the marker. Do not abort a transaction that committed."})),
		when(Appended, warning(afterMarkerWritten)))

	TransactionHangs = define("transaction-hangs", errorWith(BlocksReaders, Remedy{AppendRecords, "With the broker stopped, run " +
		"`kseg repair`, which ends it. For a running broker, see `kseg txn`."}),
		when(OtherReplicas, errorWith(BlocksReaders, Remedy{NoAction, "Another replica may have its marker. " + verifyAll})),
		when(NeedsAllNodes, errorWith(BlocksReaders, Remedy{NoAction, repairAll + "which ends it. For a running cluster, `kseg txn` gives the command."})),
		when(Appended, warning(restartProducer)))

	CommitBeyondEnd = define("commit-beyond-end", errorWith(Lost, Remedy{AppendRecords, "Restore the partition if a copy has these " +
		"offsets. If not, run `kseg repair` before the broker starts, which moves the commits back to the log's end."}),
		when(OtherReplicas, warning(checkOtherReplicas)),
		when(NeedsAllNodes, errorWith(Lost, Remedy{NoAction, "Restore the partition if a copy has these offsets. " + repairAll +
			"which moves the commits back to the log's end."})),
		when(Appended, warning(Remedy{NoAction, "Restart these groups' consumers, since a running one keeps its own position."})))

	// NotCompacted is an internal topic with the wrong cleanup.policy.
	NotCompacted = define("not-compacted", warning(Remedy{NoAction, "Set the topic's cleanup.policy to compact, with kafka-configs.sh."}))
)

const (
	// These are parts of advice that several remedies share.
	keepProducersStopped = "Otherwise start no idempotent producer until producer.id.expiration.ms, a day by default, has passed."
	repairAll            = "With every node stopped, run `kseg repair` on the log directories or inventories of all, "
	verifyAll            = "Before this node starts, run `kseg verify` on the log directories or inventories of all nodes."
)

var (
	checkOtherReplicas = Remedy{NoAction, "Another replica may have what this one lacks. " + verifyAll}

	restartProducer = Remedy{NoAction, "If the producer is still running, restart it: the coordinator may refuse its epoch."}
)

// IsDisagreement reports whether the code is for logs that are each valid, but contradict each other.
func (c Code) IsDisagreement() bool {
	return c == ProducerIDsReused || c == CoordinatorBehind || c == MarkerMissing || c == TransactionHangs || c == CommitBeyondEnd
}
