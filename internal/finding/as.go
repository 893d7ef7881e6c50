package finding

// As replaces the severity and the advice.
//
// Deprecated: state a circumstance with Given.
func (f Finding) As(severity Severity, advice Advice) Finding {
	if f.Severity, f.Advice = severity, advice; severity < Error {
		f.Effect = None
	}
	return f
}

// Advice for As.
var (
	NothingToDo              = nothing.Advice
	CutPadding               = trimPadding.Advice
	RebuildIndexes           = rebuildIndexes.Advice
	SalvageFirst             = rewriteWithIndexes.Advice
	CopyAgain                = copyAgain.Advice
	LeftBehind               = keepInput.Advice
	CompareWithReplica       = compareWithReplica.Advice
	RestorePartitionMetadata = writeTopicID.Advice
	VerifyLogFirst           = verifyLogFirst.Advice
	RestoreKRaftSnapshot     = restoreKRaftSnapshot.Advice
)
