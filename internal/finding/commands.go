package finding

// The findings of txn and diff.
var (
	SequenceDuplicate = define("sequence-duplicate", warning(checkProducer))
	SequenceGap       = define("sequence-gap", warning(checkProducer))

	TopicIDMismatch = define("topic-id-mismatch", warning(Remedy{NoAction,
		"One side belongs to an earlier topic of the same name. Do not copy files between them."}))
)

// The findings of salvage.
var (
	MarkerLost = define("marker-lost", warning(Remedy{NoAction, "Run `kseg txn` on the result. A transaction without its " +
		"marker stays open, or shares the outcome of the producer's next one."}),
		with(MarkerWritten, warning(markerWritten)))

	EndOffsetLowered = define("end-offset-lowered", warning(Remedy{NoAction, "A broker that leads on this log gives those " +
		"offsets to new records. Check consumer groups that have committed past the new end, and prefer a healthy replica."}))

	MetadataHole = define("metadata-hole", warning(Remedy{AskOperator, "Do not start a controller or broker on this log: it " +
		"would build a wrong picture of the cluster. Let the node fetch the log from the quorum instead."}))
)

var checkProducer = Remedy{NoAction, "Consumers may have seen records twice, or missed some. Look at the producer's log, and " +
	"for an unclean election, around this time."}
