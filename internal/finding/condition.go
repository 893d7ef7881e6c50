package finding

// Condition is a fact that a check knows about a fault, beside its code.
type Condition string

// Circumstances that bear on any code.
const (
	// StopsBroker and CostsRecords are what the model of the broker's start concludes.
	StopsBroker  Condition = "the start fails on it"
	CostsRecords Condition = "the start throws readable records away for it"
	CutAtStart   Condition = "the start cuts it off, and nothing readable with it"

	InMetadataLog   Condition = "it is in the cluster's metadata log"
	InKRaftSnapshot Condition = "it is in a snapshot of the metadata log"
	BelowLogStart   Condition = "its offsets lie below the log start offset"

	// LogDamaged and LogUnread are said of an index's own log.
	LogDamaged Condition = "the log beside it is damaged"
	LogUnread  Condition = "the log beside it was not read whole"

	// DoneWithout is for a command that answers some other question than "is it damaged?".
	DoneWithout Condition = "the answer does without the file"

	// These three are for a command that copies a log.
	NotCopied        Condition = "the bytes were left behind"
	CopiedAllTheSame Condition = "the batch was copied with its fault"
	CopiedWhole      Condition = "the copy lacks nothing for it"
)

// Circumstances that bear only on the codes that name them.
const (
	Sealed         Condition = "the broker has closed the file"
	BrokerAtWork   Condition = "a broker was writing when the files were read or copied"
	Compacted      Condition = "the partition shows signs of compaction"
	NeverCompacted Condition = "the log directory shows that the partition was never compacted"
	Confirmed      Condition = "something else bears it out"
	Harmless       Condition = "no reader gets other records for it"
)

// amend is how a circumstance changes the ruling on a code that makes no exception for it.
func (c Condition) amend(r Ruling) Ruling {
	if r.Remedy == leaveTornMetadata && (c == StopsBroker || c == CostsRecords) {
		r.Remedy = refetchMetadata
	}
	switch c {
	case StopsBroker:
		return fault(NoStart, r.Remedy)
	case CostsRecords:
		return fault(max(r.Effect, Discards), r.Remedy)
	case CutAtStart:
		if r.Effect == BlocksReaders || r.Effect == WrongAnswers {
			r.Effect = Lost
		}
	case InMetadataLog:
		if r.Action == RewriteSegment || r.Action == AcceptLoss {
			r.Remedy = refetchMetadata
		}
	case InKRaftSnapshot:
		r.Remedy = restoreKRaftSnapshot
	case InBootstrap:
		r.Effect, r.Remedy = None, moveBootstrap
	case RebuiltAtStart:
		if r.Action == WriteIndexes {
			r.Effect = None
		}
	case BelowLogStart, CopiedWhole:
		return note(nothing)
	case LogDamaged:
		if r.Action == WriteIndexes && r.Severity > Note {
			r.Remedy = rewriteWithIndexes
		}
	case LogUnread:
		if r.Action == WriteIndexes {
			r.Remedy = verifyLogFirst
		}
	case DoneWithout, CopiedAllTheSame:
		return warning(r.Remedy)
	case NotCopied:
		return fault(Lost, keepInput)
	}
	return r
}
