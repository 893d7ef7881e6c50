package finding

// Condition is what a check knows about one finding in addition to its code. It can change the assessment.
type Condition string

// Conditions that apply to any code.
const (
	// StopsBroker and CostsRecords are what the model of the broker's start concludes.
	StopsBroker  Condition = "the start fails on it"
	CostsRecords Condition = "the start throws readable records away for it"
	CutAtStart   Condition = "the start cuts it off, and nothing readable with it"

	InMetadataLog   Condition = "it is in the cluster's metadata log"
	InKRaftSnapshot Condition = "it is in a snapshot of the metadata log"
	BelowLogStart   Condition = "its offsets lie below the log start offset"

	// LogDamaged and LogUnread describe the log that an index belongs to.
	LogDamaged Condition = "the log beside it is damaged"
	LogUnread  Condition = "the log beside it was not read whole"

	// FileIgnored is for a command that answers some other question than "is it damaged?".
	FileIgnored Condition = "the command ignored the file"

	// These three are for a command that copies a log.
	NotCopied       Condition = "the bytes were left behind"
	CopiedWithFault Condition = "the batch was copied with its fault"
	CopiedWhole     Condition = "the copy is complete despite it"
)

// Conditions that apply only to the codes that name them.
const (
	Sealed         Condition = "the broker has closed the file"
	BrokerRunning  Condition = "a broker was writing when the files were read or copied"
	Compacted      Condition = "the partition shows signs of compaction"
	NeverCompacted Condition = "the log directory shows that the partition was never compacted"
	Confirmed      Condition = "another file confirms it"
	Harmless       Condition = "consumers still get the right records"
)

// apply is how a condition changes the assessment on a code that makes no exception for it.
func (c Condition) apply(r Assessment) Assessment {
	if r.Remedy == leaveTornMetadata && (c == StopsBroker || c == CostsRecords) {
		r.Remedy = refetchMetadata
	}
	switch c {
	case StopsBroker:
		return errorWith(NoStart, r.Remedy)
	case CostsRecords:
		return errorWith(max(r.Effect, Discards), r.Remedy)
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
		return note(nothingToDo)
	case LogDamaged:
		if r.Action == WriteIndexes && r.Severity > Note {
			r.Remedy = rewriteWithIndexes
		}
	case LogUnread:
		if r.Action == WriteIndexes {
			r.Remedy = verifyLogFirst
		}
	case FileIgnored, CopiedWithFault:
		return warning(r.Remedy)
	case NotCopied:
		return errorWith(Lost, keepInput)
	}
	return r
}
