package finding

// Fact is a property of every finding with some code. It is declared in the code's
// definition, so that callers ask for the property and keep no list of codes.
type Fact uint16

// The facts.
const (
	// InOwnBytes means that the file's own bytes show the fault, whatever other files are missing.
	InOwnBytes Fact = 1 << iota
	// InRecords means that the batch's CRC is right, and the finding is about reading its records.
	InRecords
	// BatchIntact means that nothing shows the batch's records to be damaged, so it can be copied.
	BatchIntact
	// NotChecked means that kseg did not read the bytes, which may be valid.
	NotChecked
	// DropsNoBatch means that the finding takes no batch out of the log. A loss that it causes has its own finding.
	DropsNoBatch
	// MayLackRecords means that an answer may be incomplete, even if the finding is only a warning.
	MayLackRecords
	// OffsetsMissing means that offsets are gone, and have left no damaged bytes.
	OffsetsMissing
	// Gap means that the missing offsets show only as a gap in the partition's logs.
	Gap
	// EndsEarly means that a log may have had more batches after the last one that was read.
	EndsEarly
	// EndWasHigher means that a side file shows a higher log end offset than the partition has.
	EndWasHigher
	// UnexpectedName means that the node has no use for a file or directory of this name.
	UnexpectedName
	// PartitionAbsent means that no directory has both the name and the topic id of an assigned partition.
	PartitionAbsent
	// NeverTransient means that reading the files while a broker writes them cannot cause the finding.
	NeverTransient
	// LocalOnly means that the finding does not apply to a remote segment.
	LocalOnly
	// Widespread means that one cause can give the finding to every partition of a node.
	Widespread
)

// Has reports whether the finding's code has the fact, or any one of several that are joined by |.
func (f Finding) Has(fact Fact) bool { return catalogue[f.Code].facts&fact != 0 }

// IsDamage reports whether the finding is an error in the files, and not a limit of kseg's.
func (f Finding) IsDamage() bool { return f.Severity == Error && !f.Has(NotChecked) }

// InIncompleteArchive returns the finding for a file in an incomplete archive. Unless the file's own
// bytes show the fault, it becomes a note, because a missing member may be its only cause.
func (f Finding) InIncompleteArchive() Finding {
	if f.Severity > Note && !f.Has(InOwnBytes) {
		f.Assessment = note(Remedy{NoAction, "The archive is incomplete, and a missing file may be the only cause. Copy the archive again."})
	}
	return f
}
