package finding

// The findings that salvage and repair share.
var (
	RecordsLost = define("records-lost", errorWith(Lost, Remedy{NoAction, "Keep the files that were set aside: `kseg dump` and " +
		"`kseg explain` may still show parts of these records."}),
		when(Obsolete, warning(Remedy{NoAction, "Nothing to do: the broker is not meant to serve them. `kseg dump` reads the files that were set aside."})),
		when(NoReplicaLeft, errorWith(Lost, Remedy{NoAction, "If a backup or another disk has the partition, give that too. Its consumer groups need their offsets reset."})),
		when(InSyncElsewhere, errorWith(Lost, Remedy{NoAction, "Fetching from that replica loses nothing, and is better than this " +
			"repair. If its broker is running now and leads the partition, apply the plan, then move the partition's directory out of " +
			"the log directory before the start: the broker fetches it again. Never do so with the whole cluster stopped: " +
			"this node may be elected, and every replica is then emptied."})))
	// EpochsLost is a tiered partition whose leader epochs below the local log are in no file.
	EpochsLost = define("epochs-lost", errorWith(Discards, askOperator("Do not start a broker on this: it deletes the remote segments of the epochs "+
		"that the file lacks. Copy leader-epoch-checkpoint from another replica, and run again.")))
	// AbortStartUnknown is an aborted transaction that may have begun in tiered storage.
	AbortStartUnknown = define("abort-start-unknown", errorWith(WrongAnswers, askOperator("Give the bucket with --remote. Or copy the first "+
		"segment's .snapshot from another replica, if that has one of the same offset.")))
	RemoteMetadataHole = define("remote-metadata-hole", errorWith(Lost, askOperator("A broker serves no remote segment whose records are gone "+
		"from this log, in any topic. Copy this partition from another replica. If there is none, `kseg salvage` it and put the "+
		"result in its place; `kseg dump` of the bucket then gives the records that the broker no longer serves.")))
	NoSafePlan = define("no-safe-plan", errorWith(None, askOperator("kseg cannot repair this. Copy the partition from a "+
		"healthy replica, or move the file out of the log directory yourself, and run again.")),
		when(Undecided, outcomeUndecided),
		when(TopicNotInLog, errorWith(Discards, askOperator("To keep the topic, run again with --rebuild-metadata, which appends it to that log. "+
			"If it was deleted, move its directories out of the log directories."))),
		when(IdentityUnknown, errorWith(NoStart, askOperator("The cluster's id is in meta.properties on any other node, and the node's is "+
			"node.id in this one's server.properties. Do not format the directory."))),
		when(TopicUnknown, errorWith(NoStart, askOperator("No metadata log here has the topic. Give all the node's log directories, with "+
			"metadata.log.dir; or copy partition.metadata from another replica. If the topic was deleted, move its directory out of "+
			"the log directory."))),
		when(EpochsInBucket, errorWith(Discards, askOperator("The topic is in tiered storage, and a broker that leads it with an empty log may "+
			"delete its remote segments. Let another replica lead, or copy the partition's directory from one."))),
		when(Compressed, errorWith(Lost, askOperator("A broker cannot read a compressed log file. Decompress it under the name that it had, and run again."))),
		when(MayBeMissing, errorWith(Lost, askOperator("If this directory is that partition, give it the partition's name. If not, move it out "+
			"of the log directory, or remove its partition.metadata if only that is wrong. Then run again."))),
		when(WouldDropRecords, errorWith(Lost, askOperator("Its offsets do not fit with those of the logs beside it. Compare them with `kseg dump`, and correct "+
			"its name or move it out of the log directory. Then run again."))),
		when(MayBeEarlierTopic, errorWith(Discards, askOperator("The directory may be of an earlier topic of this name. If so, move it out of the log "+
			"directory. If its records are the present topic's, remove its partition.metadata. Then run again."))),
		when(TwoLogs, errorWith(Lost, askOperator("Compare the two with `kseg diff`. Move the one that is not wanted out of the log "+
			"directory, and run again."))))
)

func askOperator(advice Advice) Remedy { return Remedy{AskOperator, advice} }

var outcomeUndecided = errorWith(WrongAnswers, askOperator("Find out from the producer's side how the transaction ended, or compare "+
	"with another replica. Then run again with --lost-marker. To abort is the safer guess: it hides the records from "+
	"read_committed consumers, and leaves them on the disk."))

var afterMarkerWritten = Remedy{NoAction, "Nothing to do, unless the lost offsets held records of this transaction too: " +
	"consumers get only the part of it that is left."}

// MarkerWritten describes a transaction that has lost its marker.
const MarkerWritten Condition = "its outcome is known, and a new marker ends it"

// InSyncElsewhere says that a partition has lost records here, and that the metadata log shows an in-sync replica on
// another broker.
const InSyncElsewhere Condition = "another broker has an in-sync replica"

// Obsolete is the condition of records that compaction or the deletion of their topic had removed.
const Obsolete Condition = "Kafka had given the records up"

// Why there is no safe plan.
const (
	NotRepaired       Condition = "the remedy was applied, and the fault is still there"
	TopicNotInLog     Condition = "the cluster's best metadata log lacks the topic"
	Undecided         Condition = "no file tells whether the transaction was committed"
	IdentityUnknown   Condition = "no file tells the cluster's id, or the node's"
	TopicUnknown      Condition = "no file tells the topic's id"
	EpochsInBucket    Condition = "the partition may have segments in tiered storage"
	Compressed        Condition = "the log is compressed"
	MayBeMissing      Condition = "the directory may be a partition that is missing"
	WouldDropRecords  Condition = "the plan would lack records that it does not report as lost"
	MayBeEarlierTopic Condition = "the topic id may be that of a deleted topic"
	TwoLogs           Condition = "two logs have one base offset"
)
