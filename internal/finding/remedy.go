package finding

// Remedy is what to do about a fault: the action that repair takes, and the advice for the user.
//
// No remedy has the broker rebuild an index. Without its .index the broker cuts a
// log at the first bad batch, and replays the later segments from a snapshot that
// may be stale: that has stopped a start, and reopened a transaction.
type Remedy struct {
	Action Action
	Advice Advice
}

// IsNothingToDo reports whether the remedy is to do nothing, and has no more to say.
func (r Remedy) IsNothingToDo() bool { return r == nothingToDo }

// Advice says what to do.
type Advice string

// Action is a step on a finding's Target.
type Action uint8

// The actions.
const (
	// NoAction means that no file needs to change.
	NoAction Action = iota
	// AskOperator means that no step is safe without something that is not on these disks.
	AskOperator
	// AcceptLoss means that records are gone. The indexes, snapshots and checkpoints that refer to them can be corrected.
	AcceptLoss
	// RewriteSegment keeps the valid batches of the target's segment, with new indexes.
	RewriteSegment
	// TrimPadding cuts the zeros off the end of a log.
	TrimPadding
	// WriteIndexes writes the indexes of the target's segment from its log.
	WriteIndexes
	// WriteSnapshots writes the partition's producer snapshots from its log.
	WriteSnapshots
	// WriteEpochs writes leader-epoch-checkpoint.
	WriteEpochs
	// WriteRemoteEpochs is WriteEpochs with the epochs of the remote segments, which __remote_log_metadata may hold.
	WriteRemoteEpochs
	// RewriteCheckpoint writes one of a log directory's checkpoints.
	RewriteCheckpoint
	// WriteTopicID writes partition.metadata, with the id that the metadata log gives.
	WriteTopicID
	// WriteMetaProperties writes meta.properties.
	WriteMetaProperties
	// ResetQuorumState has the node forget its vote, which is safe only for a sole voter or an observer.
	ResetQuorumState
	// MoveAside moves the target to where the broker does not load it.
	MoveAside
	// RenameOrMoveAside is RenameLog for a log whose offsets no segment has, and otherwise MoveAside.
	RenameOrMoveAside
	// KeepOneCopy moves one of a partition's two directories aside, if the other has all its records.
	KeepOneCopy
	// RenameLog is Rename for a log and its indexes. It decompresses the log, and replaces no other.
	RenameLog
	// Rename moves the target to the finding's Destination.
	Rename
	// AppendRecords adds the records that make the logs agree with each other.
	AppendRecords
)

// The remedies that several codes share.
var (
	nothingToDo = Remedy{NoAction, "Nothing to do."}

	rewriteSegment = Remedy{RewriteSegment, "Copy the partition from a healthy replica if there is one. If not, stop the broker " +
		"and run `kseg repair` on its log directories, or `kseg salvage` on the partition. Until then keep the index files " +
		"where they are and do not restart: recovery cuts the log at the first bad batch."}

	rewriteWithIndexes = Remedy{RewriteSegment, "Do not start the broker on this, and keep the index files that are there: " +
		"recovery would cut the damaged log at its first bad batch. Copy the partition from a healthy replica, or run " +
		"`kseg repair` or `kseg salvage`, which write new indexes."}

	verifyLogFirst = Remedy{AskOperator, "Change nothing until `kseg verify` has read the whole of this segment's log: " +
		"having the broker rebuild an index destroys data if the log is damaged."}

	copyAgain = Remedy{NoAction, "The broker was running, so the files may be from different moments. To be sure, copy them " +
		"again with the broker stopped."}

	restoreMissingData = Remedy{AcceptLoss, "If this is a copy, check that it is whole. Otherwise data is gone from this replica: " +
		"compare with another (`kseg diff`), and copy the partition from it if it has the offsets."}

	compareWithReplica = Remedy{NoAction, "Compare with another replica (`kseg diff`), and prefer its copy if it verifies."}

	keepInput = Remedy{NoAction, "These bytes were not copied. Keep the input: it is unchanged, and `kseg dump` and " +
		"`kseg explain` may still show parts of them."}

	refetchMetadata = Remedy{AskOperator, "Do not salvage the metadata log: with a hole, it gives wrong metadata. " +
		"If the other controllers are running and have a leader, move its __cluster_metadata-0 out of the log " +
		"directory and let it fetch the log from them. If they are stopped, run `kseg verify` on all nodes first. " +
		"If it is the only controller, restore that directory from a backup."}

	restoreKRaftSnapshot = Remedy{AskOperator, "Copy this snapshot from another controller or broker of the cluster. Keep the " +
		"damaged file until then: the log before it may be gone."}

	writeTopicID = Remedy{WriteTopicID, "With the broker stopped, run `kseg repair`, which takes the topic's id from the " +
		"metadata log; or copy partition.metadata from another partition or replica of the same topic."}
)
