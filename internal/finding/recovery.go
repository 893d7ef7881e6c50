package finding

// The findings of a plan for a whole cluster.
var (
	MetadataAssumed = define("metadata-assumed", warning(Remedy{NoAction, "Check this before you apply the plan."}))
	NoClusterPlan   = define("no-cluster-plan", errorWith(None, askOperator("Run `kseg verify` on the same paths, and do what it says.")),
		when(NodeNotGiven, errorWith(Lost, askOperator("Give all log directories of every node. For a node whose disks are gone for good, give "+
			"--lost-node. For one lost disk, format an empty directory in its place."))),
		when(NodeRunning, errorWith(None, askOperator("Stop every node first. A running broker deletes a topic that the new metadata lacks."))),
		when(NoWholeMetadata, errorWith(Discards, askOperator("If another node or a backup has the log, give that too. If not, run again with "+
			"--rebuild-metadata. Do not start the cluster as it is."))),
		when(TwoTopics, errorWith(Discards, askOperator("Move the directories of the topic that is not wanted out of the log directories, on every "+
			"node, and run again. `kseg dump` shows their records."))),
		when(TieredCluster, errorWith(Discards, askOperator("kseg does not rebuild the metadata of such a cluster. Restore the metadata log from a "+
			"backup. `kseg salvage --remote` gets a topic's records from the disks and the bucket."))),
		when(VotersUnknown, errorWith(NoStart, askOperator("Give --voters, and the formatted directory of each voter."))),
		when(NoMajority, errorWith(NoStart, askOperator("Format a directory for each lost voter, with its node id and the cluster's id. Give "+
			"those in place of --lost-node."))))
)

// CompactedApart says that the replicas were compacted separately, so only their batches can show whether one may fill
// a hole in another.
const CompactedApart Condition = "the replicas are compacted apart"

// Why there is no plan for a cluster.
const (
	NodeNotGiven    Condition = "a node or a log directory was not given"
	NodeRunning     Condition = "a node is running"
	NoWholeMetadata Condition = "no metadata log is whole"
	TwoTopics       Condition = "directories of one name may be of two topics"
	TieredCluster   Condition = "the cluster uses tiered storage"
	VotersUnknown   Condition = "no voter of the dynamic quorum is known"
	NoMajority      Condition = "a majority of the static quorum is lost"
)

// NoReplicaLeft is the condition of a partition that no disk has.
const NoReplicaLeft Condition = "no replica is left"
