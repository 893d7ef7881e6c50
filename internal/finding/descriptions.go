package finding

// Sections says what each code means, and what a broker does about it. What to do is in the code's definition.
// The first sentence of a meaning stands alone in lists.
var Sections = []Section{
	{"A log's bytes", "", []Description{
		{BadCRC, "A batch's CRC is wrong. Its framing is intact.",
			"Consumers and followers stop there. Recovery cuts the segment there."},
		{BadInnerCRC, "A message inside a valid v0 or v1 wrapper has a wrong CRC.",
			"Consumers that check CRCs stop there."},
		{BadRecords, "A batch's CRC is right, but its records are not. It does not decompress, or its count, offsets or lengths " +
			"disagree with its records.",
			"Serves it. Consumers and the log cleaner fail on it."},
		{BadMaxTimestamp, "A batch's largest timestamp is not that of its records. salvage keeps the batch.",
			"Answers look-ups by time, and applies retention, by the wrong time."},
		{MagicMismatch, "A wrapper has another format version than its messages.",
			"Serves it."},
		{DamagedBytes, "A range of bytes holds no batch of this log. It has a damaged length or magic, a zeroed page, or foreign bytes.",
			"Gives up on the rest of the segment, though valid batches follow."},
		{TornTail, "The log ends inside a batch, and is not growing.",
			"Recovery drops the batch. After a clean shutdown there is no recovery."},
		{ZeroPadding, "A log or an index ends in zeros. That is a note on a file given alone, and on the last segment of a running or " +
			"crashed broker. It is a warning on a closed .index. It is an error on a closed log or .timeindex, on a " +
			".txnindex, and after a clean shutdown.",
			"Fails on a closed log with \"record size 0\". Takes a closed .timeindex for time 0, and deletes the segment early."},
		{Unreadable, "The device gave an error for some sectors. kseg reads on behind them. From salvage, it can also be a whole file.",
			"Takes the whole log directory offline when it reads them."},
		{OverLimit, "A batch is larger than --max-batch-bytes. The limit is for its stored and its decompressed size. Its records " +
			"were not read, and may be valid.",
			"Serves it. A decompression bomb can exhaust a consumer or the log cleaner."},
	}},
	{"Offsets, epochs and times", "", []Description{
		{OffsetOrder, "A batch's offsets are out of order. No CRC covers a base offset. The finding's offsets are those that the batch " +
			"should have had, where the batches around it tell.",
			"Serves the wrong offsets. Followers refuse the batch, and recovery can fail on it."},
		{OffsetInDoubt, "A batch's offset may be wrong. It lies beside a gap, and an index, a snapshot or its producer's sequence numbers " +
			"put it elsewhere in that gap. Or it is the partition's last, follows its segment's only gap, and no other file " +
			"confirms its offset. No CRC covers an offset. salvage and repair keep the batch as it is.",
			"Serves the records, in order, at the offsets that the batch gives."},
		{OffsetBelowName, "A segment holds offsets below its name.",
			"Cannot find or index them."},
		{SegmentOverlap, "A segment reaches into the offsets of the next.",
			"Serves those offsets from the later segment."},
		{OffsetOverflow, "An offset is too far above the segment's name. The limit is 2,147,483,647.",
			"Cannot index it."},
		{SegmentTooLarge, "A log file has 2 GiB or more. kseg still reads it.",
			"Fails to open it."},
		{OffsetGap, "Offsets are missing, with no damage to explain it. That is a note where there are signs of compaction: the " +
			"cleaner's checkpoint lists the partition, or there are gaps inside segments. It is an error where the log " +
			"directory shows none, and always in the metadata log. Offsets before the first segment count if " +
			"leader-epoch-checkpoint still begins with them, since retention would have moved that up. It is a warning if a " +
			"coordinator's log lacks the last batch that the cleaner has seen.",
			"Skips the gap silently. With a gap in the metadata log it exits, or starts with topics or settings missing."},
		{LogCutShort, "The log ends between two batches, but its indexes go on. It is a note if only the time index of a running " +
			"broker's last segment does, as in a copy made file by file.",
			"Carries on from the shorter log. In the last segment, it uses the lost offsets again."},
		{LogMissing, "An index has no log. It is a note below the log start offset, and a warning if verify is given the index alone. " +
			"It is also reported if the metadata log has no segment, or ends before its newest " +
			"snapshot or its last leader epoch.",
			"Deletes the index at start, and skips the offsets. It loads an old state from a metadata log that has lost its " +
				"end."},
		{LeaderEpoch, "A batch's leader epoch is wrong. It disagrees with the batches around it, or with leader-epoch-checkpoint. No " +
			"CRC covers it. salvage and repair correct a single batch that breaks the order.",
			"Serves it. Followers and consumers that use it may truncate wrongly or stall."},
		{FutureTimestamp, "A timestamp is 24 hours or more after --now.",
			"Keeps the segment, and all after it, until then."},
	}},
	{"The files beside a log", "", []Description{
		{IndexMissing, "A log has no .index or .timeindex. It is an error if .index is missing beside a damaged log, or .timeindex " +
			"beside its .index.",
			"Without .index, recovers the segment and cuts it at the first bad batch. Without .timeindex alone, answers " +
				"look-ups by time wrongly, and applies retention by the file's modification time."},
		{IndexMismatch, "Entries of .index do not fit the log. Entries that point into damage are not counted. kseg accepts every way in " +
			"which some broker has written them.",
			"Fetches from the wrong place: consumers skip records, or fail."},
		{IndexRagged, "An index ends in the middle of an entry.",
			"Ignores the partial entry, and so lacks whatever was cut off."},
		{TimeIndexMismatch, "Entries of .timeindex do not fit the log. kseg accepts every way in which some broker has written them.",
			"Answers look-ups by time wrongly. A wrong last entry misleads retention."},
		{TimeIndexShort, "A closed .timeindex stops short of the segment's largest timestamp. An empty one beside a v1 log is a warning.",
			"Deletes the segment early."},
		{TxnIndexMismatch, "An entry of .txnindex disagrees with the abort markers. It is a warning if only its last stable offset does.",
			"Tells read_committed consumers to drop the wrong records."},
		{AbortNotIndexed, "An aborted transaction is not in .txnindex. Its records are still on disk. The whole file may be missing, beside " +
			"its .index.",
			"Serves the aborted records as committed. It does not rebuild this file alone."},
		{SnapshotCorrupt, "A producer snapshot has a wrong CRC, version or size. txn and dump --committed warn, and ignore it. An empty one " +
			"that a killed broker had not flushed is a note.",
			"If it needs the snapshot, discards it and rebuilds producer state from an older one and the log."},
		{SnapshotBeyondEnd, "A producer snapshot lies beyond the log's end.",
			"Discards it, and uses the missing offsets again."},
		{EpochCheckpointMismatch, "leader-epoch-checkpoint does not fit the log. It is out of order, or gives batches another epoch than they have. " +
			"Entries that cover no batch are legal. It is a note if a running broker's file only lags.",
			"Tells followers and consumers to truncate at the wrong offset."},
		{CheckpointMalformed, "The broker refuses a checkpoint file or partition.metadata. A blank line, an extra space or a byte order mark is " +
			"enough; lines may end in CRLF. An entry is \"TOPIC PARTITION OFFSET\", or in leader-epoch-checkpoint \"EPOCH " +
			"OFFSET\". partition.metadata has the lines \"version: 0\" and \"topic_id: ID\". It is a warning where a command only " +
			"ignores the file.",
			"Does not start. Where just a number in an entry is bad, it ignores the recovery points or the log starts, and " +
				"serves nothing without the high watermarks. It fails on the cleaner's checkpoint only once the cleaner runs."},
		{CheckpointAhead, "A checkpointed offset lies beyond the log's end. For the high watermark that is an error in every command: " +
			"committed offsets are not on this disk. It is a note for the other checkpoints, and if a -delete directory shows " +
			"that the entry is a deleted topic's.",
			"Trusts the log, and uses the missing offsets again."},
		{KRaftSnapshotIncomplete, "A snapshot of the metadata log lacks its header or footer.",
			"Reads only the newest. It exits, or loads part of the cluster's metadata and sets aside the partitions that it " +
				"no longer knows."},
	}},
	{"A directory's state", "", []Description{
		{OpenTransaction, "A transaction has no marker yet.",
			"Holds read_committed consumers at its first offset."},
		{Leftover, "A file or directory is no part of a live log. It ends in .deleted, .cleaned, -delete, -future or -stray. The " +
			"records of a -future directory are checked; those of the others only if you name it. It is a warning if a -stray " +
			"directory has records that the node has nowhere else.",
			"Loads the directories at start. It deletes -delete, and keeps -stray without serving it. It goes on filling " +
				"-future, or makes it the partition if the controller has the replica on that disk."},
		{SwapPending, "Compaction was interrupted, and left a .swap log. kseg reads it in place of the segments that it replaces.",
			"Puts it in place at start."},
		{Stranger, "A file or directory has a name that the broker refuses. A directory is not named TOPIC-PARTITION, or a log, " +
			"index or snapshot is not named by an offset. It is an error in a broker's log directory.",
			"Refuses to start."},
		{FileChanged, "A file grew, changed or went while it was read. It is a warning where that leaves the answer of another command " +
			"than verify incomplete.",
			"Is running."},
	}},
	{"A node as a whole", "", []Description{
		{MetaProperties, "meta.properties is missing or wrong. It cannot be read, or disagrees with the node's other disks or with the " +
			"metadata log.",
			"Exits, or takes the disk offline. An only controller with another directory.id waits for ever."},
		{BootstrapUnusable, "bootstrap.checkpoint does not decode, or gives no metadata.version.",
			"Exits, though only a cluster's first start needs the file."},
		{QuorumStateMalformed, "quorum-state is not the JSON that the broker wrote.",
			"Exits."},
		{MetadataUnusable, "The metadata log cannot be replayed. It starts above 0 with no snapshot, has a record that cannot follow those " +
			"before it, or is on two disks.",
			"Exits, or hangs."},
		{MetadataLogMissing, "The node has no metadata log. Its directories look like those of a cluster's only node.",
			"As an only controller, starts with no topics and sets every partition aside."},
		{PlanUnfinished, "kseg apply or kseg undo was cut off. It has left kseg.unfinished in the log directory.",
			"Exits."},
		{LogDirMissing, "A log directory is gone, or was not given.",
			"Exits if log.dirs names it and it is empty. Otherwise it starts without those partitions."},
		{LogDirEmpty, "A log directory is empty, or is not there.",
			"Exits."},
		{NotADirectory, "A file or a broken link has a partition's name.",
			"Takes the log directory offline."},
		{PermissionDenied, "The broker's user cannot write or read a file. It must write segments and directories, and read Kafka's other " +
			"files. A copy with no writable segment, or on a read-only mount, is not checked.",
			"Takes the log directory offline."},
		{NoRoom, "The disk is full. It has no free inode, or less than 64 KiB and 8 KiB for each partition. repair still makes its " +
			"plan.",
			"Exits."},
		{ServerProperties, "server.properties does not fit the disks. The fault is in the node id, the roles, or log.dirs and its order. " +
			"Copies are matched to log.dirs by the ends of their paths.",
			"Exits, or starts without the partitions of a directory that is not listed."},
		{ReleaseUnsupported, "The Kafka release cannot run these files. It lacks ZooKeeper mode, or a feature level or a record type that the " +
			"metadata log has.",
			"Exits, or never comes up."},
		{TopicSettingRefused, "A topic's segment.bytes is too small for the release.",
			"Does not come up."},
		{TopicIDMissing, "A partition has no partition.metadata. It is a note if the partition is empty, and a warning in a partial copy " +
			"of a log directory.",
			"Renames the directory to -stray, and serves an empty partition."},
		{TopicIDWrong, "partition.metadata has another topic id than the metadata log. repair sets the directory aside if it is of a " +
			"deleted topic of that name.",
			"Renames the directory to -stray. With the id of another topic on this node, it fails to serve its partitions."},
		{PartitionUnassigned, "The metadata log gives this node no such partition. It is a warning if other controllers may know more, or the " +
			"directory is a copy under another name. It is a note if the partition is empty, or the log shows that the topic " +
			"was deleted or the replica moved.",
			"Renames the directory to -stray. Up to 3.6, deletes it."},
		{PartitionMissing, "The node lacks a partition that it should have. It is a note or a warning if the checkpoints show that it was " +
			"empty.",
			"Makes an empty one."},
		{CompressedFile, "One of a node's files is compressed. It may be in gzip, xz or the like. kseg still reads it.",
			"Takes it for damaged or missing, and exits on a text file."},
		{PartitionTwice, "Two directories hold one partition. The finding names the one that is behind.",
			"Exits."},
		{FutureBehind, "A -future directory would replace a longer log, or a log on the same disk.",
			"Deletes the longer log, or exits."},
		{OnlyCopy, "A leftover directory has the node's only copy of some records. It ends in -stray, -delete or -future, and its " +
			"partition is live.",
			"Serves the partition without them, and deletes a -delete directory."},
		{LeftoverDamaged, "The broker cannot load a -delete or -stray directory.",
			"Does not start."},
		{SegmentMisnamed, "A log is not named by 20 digits, or is compressed.",
			"Skips its records."},
		{LogStartBeyondEnd, "The log start offset lies beyond the log's end. It comes from log-start-offset-checkpoint.",
			"Deletes every segment."},
		{SnapshotMissing, "A producer snapshot is missing. It is an error if the partition has an open transaction after a clean shutdown, " +
			"and a warning if a tiered segment has none at its end.",
			"Serves the open transaction's records as committed. Never copies such a segment to remote storage."},
		{SnapshotStale, "An old producer snapshot would reopen a transaction. The start would go back to it, and the cleaner has removed " +
			"the transaction's marker.",
			"Holds read_committed consumers there for good."},
		{RemoteEpochsMissing, "A tiered partition lacks the leader epochs below its local log. They belong in leader-epoch-checkpoint. It is a " +
			"warning where a running broker's checkpoints may only lag.",
			"Deletes those epochs' segments from the bucket."},
	}},
	{"Logs that disagree", "Each log loses its own end in a power cut, and has its own age in a copy. Given one node, verify compares " +
		"only the logs that this node leads. If another replica is in sync, it may have what this one lacks, and the " +
		"finding is a warning. Give every node to have all logs compared.", []Description{
		{ProducerIDsReused, "A log has a producer id that was not handed out. The metadata log is older than the data, as after a restore " +
			"from a backup.",
			"Gives the id to a new producer. It may acknowledge that one's records as duplicates, and not store them."},
		{CoordinatorBehind, "__transaction_state is older than a partition. The partition has a later write of a producer than the " +
			"coordinator allows for.",
			"Refuses the coordinator's markers, so the transactional id cannot be used again. Or it aborts the rest of a " +
				"transaction that committed."},
		{MarkerMissing, "A transaction has ended, but one partition lacks its marker. The coordinator's log or another partition has its " +
			"outcome.",
			"Holds read_committed consumers there, or gives it the outcome of the producer's next transaction."},
		{TransactionHangs, "A transaction is open, and nothing will end it. No log has its outcome.",
			"Holds read_committed consumers there."},
		{CommitBeyondEnd, "A group has committed beyond the end of a log. So that log has lost records.",
			"Gives those offsets to new records, which the group then skips."},
		{NotCompacted, "An internal topic has the wrong cleanup.policy. That of __consumer_offsets, __transaction_state or _schemas " +
			"lacks compact, or lets retention delete.",
			"Deletes commits, transactional ids or schemas that are still in use, or lets the log grow."},
	}},
	{"A cluster as a whole", "", []Description{
		{ElectionTruncates, "A replica that may be elected ends before another. It is a warning if followers lack only the last 3 seconds, " +
			"above every high watermark.",
			"Every follower truncates to the winner, even below its high watermark."},
		{ReplicaDiverged, "A replica has other records than the best one. It is a warning if they lie above its high watermark.",
			"Drops them as soon as it follows."},
		{ReplicaIncomplete, "A replica cannot read offsets that another has. It is a warning if it cannot be elected.",
			"Never fetches them again. While it leads, consumers stop there or miss them."},
		{OffsetsLost, "No disk that was given has these offsets.",
			"Cannot serve them."},
		{PartitionLost, "No replica of a partition is left.",
			"Makes an empty one."},
		{EndUnknown, "The log may have been longer than any disk shows. Each replica that was in sync is gone, or on a disk that lacks " +
			"committed records.",
			"Goes on from the end that it has."},
		{TopicSetAside, "A metadata log that may win lacks a topic. Nor does it show that the topic was deleted.",
			"Renames its directories to -stray at start, and deletes them if it is running."},
		{MetadataTruncated, "A metadata log that may win is empty, damaged or old. It is a warning if what it lacks may never have been " +
			"committed.",
			"Every node truncates its log to the winner's."},
		{QuorumLost, "Too few controllers can vote. No majority of the voters starts with the directory id that the quorum knows.",
			"Waits for a leader for ever."},
		{NodeMissing, "The metadata names a node that was not given. It is a warning if the node cannot be elected, and the quorum does " +
			"not need it.",
			"May elect that node, even if it comes back empty."},
		{InventoryOutdated, "An inventory is older than the others. Its node was running when it was taken, and another was stopped later.",
			"Has written more since."},
	}},
	{"From other commands", "", []Description{
		{SequenceDuplicate, "A producer's batch repeats sequence numbers. Kafka's coordinators do so by design, and are not reported.",
			"Serves both batches."},
		{SequenceGap, "A producer's batch skips sequence numbers. No missing offsets explain that.",
			"Serves what is there."},
		{TopicIDMismatch, "Two replicas have different topic ids. One is of an earlier topic of the same name.",
			"Sets aside the one whose id is not the cluster's."},
		{MarkerLost, "A transaction's marker is lost, or may be. Where the files or --lost-marker decide the outcome, salvage and " +
			"repair write a new marker. Otherwise they write nothing.",
			"Without a marker, leaves the transaction open, or gives it the outcome of the producer's next one."},
		{EndOffsetLowered, "The salvaged log ends sooner than the original did.",
			"Gives the lost offsets to new records."},
		{MetadataHole, "Salvage lost offsets of the metadata log.",
			"Loads wrong metadata."},
		{RecordsLost, "A repair cannot bring these offsets back. It is a warning if Kafka had given the records up.",
			"Skips them."},
		{TakenFromReplica, "salvage has taken these offsets from another replica, or from tiered storage.",
			"Serves them."},
		{ReplicaNotJoined, "salvage has left out a replica that has diverged.",
			"Would truncate its records after the divergence."},
		{EpochsLost, "No file gives a tiered partition's leader epochs below the local log, so nothing is written.",
			"Would delete those epochs' remote segments."},
		{AbortStartUnknown, "An aborted transaction may have begun below the local log. Neither a producer snapshot nor the old .txnindex " +
			"says where, so nothing is written.",
			"Might serve its records in tiered storage to read_committed consumers."},
		{RemoteMetadataHole, "__remote_log_metadata has lost records. A torn last write does not count. repair has no safe plan for this.",
			"Serves none of the remote segments that those records described, in any topic."},
		{MetadataAssumed, "--rebuild-metadata has assumed something that no disk says. Set what is missing once the cluster runs.",
			"Starts with what was assumed."},
		{NoClusterPlan, "repair needs something more to bring the cluster back.",
			"Is not changed."},
		{NoSafePlan, "repair has no safe step for a fault.",
			"Is not changed, so the fault remains."},
		{HistoryGone, "--at is before the earliest state on the disks. The message gives that time.",
			"Is not affected. It deletes or compacts the old part of these logs by design."},
		{RecordSkipped, "A record, or some of its fields, was left out of the answer. Its type or version is newer than kseg, its bytes " +
			"do not fit its layout, or it cannot follow the records before it.",
			"Reads it if it is of its own release. It fails on one that is malformed."},
		{OutcomeUnknown, "No file says how a transaction ended. Its marker is lost, or may be; `kseg help txn` lists the evidence.",
			"Leaves it open, or gives it the outcome of the producer's next transaction."},
		{CoordinatorLogTrimmed, "A partition of __consumer_offsets has lost its start. It begins above offset 0, which compaction never causes.",
			"Starts, without the groups and commits that were last written below that."},
		{StaleReplica, "The answer comes from a replica that was out of sync.",
			"Fetches the rest from the leader."},
		{GroupMisplaced, "A group is in the wrong partition of __consumer_offsets. Its name hashes to another. That follows if the topic " +
			"was given more partitions, or a directory was renamed.",
			"Lists the group, but sends its consumers to another partition, where they do not get these commits."},
		{CoordinatorCannotLoad, "A coordinator refuses a record of its log. A record in __consumer_offsets or __transaction_state cannot be " +
			"decoded. Or one makes a group a consumer, share or streams group, and no tombstone has removed the group of " +
			"another type with that name.",
			"Logs \"Failed to load metadata\", and serves none of that partition's groups. A transaction coordinator ignores " +
				"the rest of its log."},
		{GroupsIncomplete, "Groups or their offsets may be missing from the answer. The paths lack partitions of __consumer_offsets or " +
			"__share_group_state. Or the metadata log is incomplete, so it is not known which replicas are in sync.",
			"Is not affected: other nodes hold them."},
	}},
	{"Tiered storage", "A finding about the batches or indexes in an object has its usual code. Its advice is to restore the object, " +
		"since no broker loads or repairs one.", []Description{
		{ManifestCorrupt, "An .rsm-manifest is not valid. It cannot be parsed, or contradicts itself. kseg reads the log without it, so " +
			"commands other than verify only warn.",
			"Fails each fetch from that segment."},
		{ManifestMismatch, "A manifest does not fit its segment. It disagrees with the size of its objects, their names, the batches or " +
			"__remote_log_metadata.",
			"Fails where an object ends too soon; otherwise it may serve the wrong bytes."},
		{ChunkCorrupt, "A compressed or encrypted chunk is damaged. It does not give its part of the segment, or an encrypted index does " +
			"not decrypt. The bytes are the object's; the finding beside it has the offsets. kseg reads the other chunks.",
			"Fails each fetch that touches the chunk."},
		{UploadMissing, "A remote segment is missing. One of its objects is gone, or offsets of the log are neither in the bucket nor on " +
			"the disk. The effect is blocks-readers if kseg can still read the records.",
			"Fails each fetch of those offsets, once its own segment is gone."},
		{UploadUnfinished, "The copy of a segment was not finished. The log has no manifest, or __remote_log_metadata has the copy only as " +
			"started.",
			"Does not serve it, and copies the segment again."},
		{UploadOverlap, "Two remote segments have the same offsets.",
			"Serves either."},
		{UploadDiverged, "A remote segment has records that a later leader replaced. kseg leaves them out.",
			"Does not serve it."},
		{UploadUnreferenced, "The cluster does not know an object in the bucket. __remote_log_metadata has no record of it, or has it as " +
			"deleted. The finding's length is its size.",
			"Neither reads nor deletes it."},
	}},
}
