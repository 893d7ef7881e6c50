package format

import (
	"encoding/binary"
	"errors"
	"strconv"
)

// ControlType says what a control record is, by Kafka's number.
type ControlType int16

// The control types.
const (
	Abort ControlType = iota
	Commit
	LeaderChange
	SnapshotHeader
	SnapshotFooter
	KRaftVersion
	KRaftVoters
)

var controlNames = [...]string{
	"ABORT", "COMMIT", "LEADER_CHANGE", "SNAPSHOT_HEADER", "SNAPSHOT_FOOTER", "KRAFT_VERSION", "KRAFT_VOTERS",
}

var (
	errControlKey  = errors.New("its key is not a control record's version and type")
	errMarkerValue = errors.New("its value is not a transaction marker's version and coordinator epoch")
)

// String is Kafka's name for the type.
func (t ControlType) String() string {
	if t >= 0 && int(t) < len(controlNames) {
		return controlNames[t]
	}
	return "UNKNOWN(" + strconv.Itoa(int(t)) + ")"
}

// Marker reports whether the type ends a transaction.
func (t ControlType) Marker() bool { return t == Abort || t == Commit }

// Key encodes the key of a control record of this type.
func (t ControlType) Key() []byte { return binary.BigEndian.AppendUint16([]byte{0, 0}, uint16(t)) }

// ParseControlType reads a control record's key.
func ParseControlType(key []byte) (ControlType, error) {
	if len(key) < 4 || int16(binary.BigEndian.Uint16(key)) < 0 {
		return -1, errControlKey
	}
	return ControlType(binary.BigEndian.Uint16(key[2:])), nil
}

// ParseCoordinatorEpoch reads a transaction marker's value.
func ParseCoordinatorEpoch(value []byte) (int32, error) {
	if len(value) < 6 || int16(binary.BigEndian.Uint16(value)) < 0 {
		return -1, errMarkerValue
	}
	return int32(binary.BigEndian.Uint32(value[2:])), nil
}
