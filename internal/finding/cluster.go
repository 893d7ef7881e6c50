package finding

import "strings"

// Faults that show only when the nodes of a cluster are compared.
var (
	ElectionTruncates = define("election-truncates", errorWith(Discards, Remedy{AskOperator, "Start no node yet: an election never " +
		"looks at the logs. Give one `kseg repair` the disks or inventories of all nodes, which makes the best replica the leader. If you have that plan, apply it on every node."}), Widespread,
		when(Unconfirmed, warning(Remedy{NoAction, "Normal for a copy of a running cluster. Before you start one from these disks, run " +
			"`kseg repair` on all of them, which keeps these records too."})))

	ReplicaDiverged = define("replica-diverged", errorWith(Discards, saveDiverged), Widespread, when(Unconfirmed, warning(saveDiverged)))

	ReplicaIncomplete = define("replica-incomplete", errorWith(BlocksReaders, joinReplicas), Widespread, when(Harmless, warning(joinReplicas)),
		when(CompactedApart, warning(Remedy{NoAction, "Run `kseg apply --dry-run` on this node. It reports these offsets as lost if the batches do not fit."})))

	OffsetsLost = define("offsets-lost", errorWith(Lost, Remedy{NoAction, "No disk that was given has these offsets. Look for " +
		"a backup or another node's disk. Otherwise the producers must send the records again."}), Widespread)

	PartitionLost = define("partition-lost", errorWith(Lost, Remedy{AskOperator, "Give every log directory of these nodes. If they " +
		"are gone, restore the partition from a backup before the start, or it comes back empty."}), Widespread)

	// EndUnknown is a log that may have been longer than any disk shows.
	EndUnknown = define("end-unknown", warning(Remedy{NoAction, "Look for a later copy of these nodes' disks. " +
		"The producers may have to send their last records again."}), Widespread)

	// TopicSetAside is a topic that the winning metadata log may lack, so that brokers rename its directories to
	// -stray.
	TopicSetAside = define("topic-set-aside", errorWith(Discards, Remedy{AskOperator, "Start no node, and keep these directories: a " +
		"running broker deletes a topic that its metadata lacks. Give one `kseg repair` the disks or inventories of all nodes. If no " +
		"node or backup has a metadata log with the topic, add --rebuild-metadata."}), Widespread)

	MetadataTruncated = define("metadata-truncated", errorWith(Discards, copyMetadata), when(Unconfirmed, warning(copyMetadata)))

	QuorumLost = define("quorum-lost", errorWith(NoStart, Remedy{AskOperator, "Keep every copy of __cluster_metadata-0. Run " +
		"`kseg repair` once, on the disks or inventories of all nodes. That gives the quorum the voters that are left."}))

	NodeMissing = define("node-missing", errorWith(None, giveNode), when(Harmless, warning(giveNode)))

	InventoryOutdated = define("inventory-outdated", errorWith(None, Remedy{NoAction, "Take this node's inventory again."}), Widespread)
)

var (
	saveDiverged = Remedy{NoAction, "To keep these records, save them before this node starts: `kseg dump -r --from-offset N " +
		"-o json` on its directory."}

	joinReplicas = Remedy{AskOperator, "A follower never fetches below its own end, so a start does not heal this. With every " +
		"node stopped, give one `kseg repair` the disks or inventories of all, which fills each replica from the others."}

	copyMetadata = Remedy{AskOperator, "Start no node yet. Give one `kseg repair` the disks or inventories of all nodes, which " +
		"gives each the best metadata log."}

	giveNode = Remedy{NoAction, "Give the log directories or the inventory of every broker and controller. A node that comes " +
		"back empty may be elected, and the other replicas are then emptied too."}
)

// ParseAssessment undoes the String methods of Severity and Effect. The action is not restored.
func ParseAssessment(severity, effect string, advice Advice) (Assessment, bool) {
	for s := Note; s <= Error; s++ {
		for e := None; e <= NoStart; e++ {
			if s.String() == severity && e.String() == effect {
				return Assessment{s, e, Remedy{NoAction, advice}}, true
			}
		}
	}
	return Assessment{}, false
}

// IsLogFault reports whether the finding shows records to be damaged or missing.
func (f Finding) IsLogFault() bool {
	return f.Severity == Error && (f.Action == RewriteSegment || f.Action == AcceptLoss)
}

// LosesOffsets reports whether the finding's offsets were once in the log, and cannot be read from it.
// After a warning, they may have been deleted on purpose. A torn last write does not count, since it was never complete.
func (f Finding) LosesOffsets() bool {
	inBytes := (f.Has(InOwnBytes) || f.Code == ZeroPadding) && f.Position >= 0 && (f.Effect >= BlocksReaders || f.Code == OffsetOrder) && !f.Has(BatchIntact) && f.Code != TornTail
	return f.IsDamage() && strings.HasSuffix(f.File, ".log") && inBytes || f.Severity > Note && f.Has(OffsetsMissing|EndWasHigher)
}
