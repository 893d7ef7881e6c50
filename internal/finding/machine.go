package finding

// Conditions that the model of the broker's start gives to a fault in how the files fit the machine and the settings.
const (
	ExpiresEarly Condition = "retention deletes records too early for it"
	NotServed    Condition = "the broker starts, and does not serve the partitions"
	Unflushed    Condition = "the broker was stopped as it wrote the file, and makes it again"
)

// Faults in how the files fit the release, the machine and server.properties.
var (
	ReleaseUnsupported = define("release-unsupported", errorWith(NoStart, askOperator("Start the release that last ran on the node. Before an "+
		"upgrade, raise metadata.version with kafka-features.sh, or migrate from ZooKeeper. Kafka cannot go back below its metadata.version.")))

	TopicSettingRefused = define("topic-setting-refused", errorWith(NoStart, askOperator("Start the earlier release, and change the setting with "+
		"kafka-configs.sh. Then upgrade.")))

	ServerProperties = define("server-properties", errorWith(NoStart, correctProperties), when(NotServed, errorWith(Discards, correctProperties)))

	PermissionDenied = define("permission-denied", errorWith(NoStart, askOperator("Give the files to the user who runs the broker, with `chown -R` and "+
		"`chmod -R u+rwX` on the log directory. kseg takes the log directory's owner for that user.")))

	NoRoom = define("no-room", errorWith(NoStart, Remedy{NoAction, "Make the disk larger, or move other files off it. Do not remove Kafka's " +
		"files by hand; `kseg stats` shows what takes the room."}))

	NotADirectory = define("not-a-directory", errorWith(NoStart, askOperator("If the partition is on another disk, mount that. If it is gone for good, "+
		"move this entry out of the log directory, and verify again.")))

	LogDirEmpty = define("log-dir-empty", errorWith(NoStart, askOperator("Mount the disk. Only if it is new, or gone for good, format the directory "+
		"or take it out of log.dirs: the node then has none of the partitions that were there.")))
)

var correctProperties = askOperator("Correct the file, or check that it is this node's and that these are its disks.")
