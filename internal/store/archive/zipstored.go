package archive

import (
	"cmp"
	"hash/crc32"
	"io"
	"sync"
	"sync/atomic"
)

// smallMemberSize is the size up to which a member's CRC is checked however little of it is read. It covers Kafka's indexes.
const smallMemberSize = 16 << 20

// storedMember reads an uncompressed member of a zip. The read that reaches its end checks its CRC, unless
// the member is large and less than half of it was read: a look-up must not cost a whole segment.
type storedMember struct {
	*memberData
	size      int64
	wantedCRC uint32
	*crcCheck
}

// crcCheck is shared by all readers of one member.
type crcCheck struct {
	bytesRead atomic.Int64
	mutex     sync.Mutex
	// done says that the CRC has been computed, and valid that it was right.
	done, valid bool
}

func (m *storedMember) ReadAt(p []byte, position int64) (int, error) {
	n, err := m.memberData.ReadAt(p, position)
	read := m.bytesRead.Add(int64(n))
	if err != nil || n == 0 || position+int64(n) < m.size || m.size > smallMemberSize && read < m.size/2 {
		return n, err
	}
	valid, err := m.hasValidCRC()
	if valid {
		return n, nil
	}
	// The last byte is left out, because a reader that gets all its bytes ignores the error.
	return n - 1, cmp.Or(err, errDamagedMember)
}

func (m *storedMember) hasValidCRC() (bool, error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.done {
		crc := crc32.NewIEEE()
		if _, err := io.CopyBuffer(crc, io.NewSectionReader(m.memberData, 0, m.size), make([]byte, 1+min(m.size, 1<<20))); err != nil {
			return false, err
		}
		m.done, m.valid = true, crc.Sum32() == m.wantedCRC
	}
	return m.valid, nil
}

// checkTrailingZeros checks a member that ends in zeros at once, because data that was lost there would look like a
// preallocated file.
func (m *storedMember) checkTrailingZeros() error {
	start, err := trailingZerosStart(m.memberData, m.size)
	if err != nil || m.size-start <= maxDataZeros {
		return err
	}
	valid, err := m.hasValidCRC()
	if !valid {
		m.intactBytes, m.lostErr = start, errDamagedMember
	}
	return err
}
