// Package sidefile has the name, the parser and the encoder of each text file that
// Kafka keeps beside its logs.
//
// A checkpoint has a line with its version, a line with the number of entries, and the entries. A log
// directory has four *-offset-checkpoint files, for the log start offset, the cleaner's position, the recovery
// point and (replication-) the high watermark. They lag the log. Lines may end in CRLF.
// .kafka_cleanshutdown is there only while the broker is stopped cleanly.
//
// A parser accepts what the broker accepts. A lenient parser gives what can still be read of a damaged file.
package sidefile

import "errors"

// The files of a log directory, besides each Checkpoint.
const (
	MetaName          = "meta.properties"
	CleanShutdownName = ".kafka_cleanshutdown"
	// BootstrapName is the KRaft snapshot that a new cluster starts from.
	BootstrapName = "bootstrap.checkpoint"
)

// The files of a partition.
const (
	EpochsName      = "leader-epoch-checkpoint"
	TopicIDName     = "partition.metadata"
	QuorumStateName = "quorum-state"
)

// MalformedError means that the broker could not read a text file.
type MalformedError struct{ reason string }

func (e *MalformedError) Error() string { return e.reason }

// IsMalformed distinguishes a file that the broker would refuse from one that kseg could not read.
func IsMalformed(err error) bool {
	_, malformed := errors.AsType[*MalformedError](err)
	return malformed
}

var errNotText = &MalformedError{"it is not UTF-8 text"}
