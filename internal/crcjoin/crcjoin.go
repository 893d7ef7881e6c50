// Package crcjoin gives the CRC of two ranges of bytes from the CRC of each.
//
// A CRC is linear: crc(AB) = crc(A)·x^(8·len(B)) + crc(B), modulo its polynomial.
package crcjoin

// Joiner serves one polynomial.
type Joiner struct {
	polynomial uint32
	// powers[k] is x^(8·2^k).
	powers [63]uint32
}

// New takes the polynomial as hash/crc32 gives it.
func New(polynomial uint32) *Joiner {
	j := &Joiner{polynomial: polynomial}
	// CRCs store x⁰ in the highest bit.
	j.powers[0] = 1 << (31 - 8)
	for k := 1; k < len(j.powers); k++ {
		j.powers[k] = j.multiply(j.powers[k-1], j.powers[k-1])
	}
	return j
}

// Join returns crc(AB) from crc(A) and crc(B), or crc(B) from crc(A) and crc(AB).
func (j *Joiner) Join(first, second uint32, lengthOfB int64) uint32 {
	for k := 0; lengthOfB > 0; k, lengthOfB = k+1, lengthOfB>>1 {
		if lengthOfB&1 != 0 {
			first = j.multiply(j.powers[k], first)
		}
	}
	return first ^ second
}

// multiply multiplies two polynomials, modulo the CRC's.
func (j *Joiner) multiply(a, b uint32) uint32 {
	var product uint32
	for ; a != 0; a <<= 1 {
		product ^= b & -(a >> 31)
		b = b>>1 ^ j.polynomial&-(b&1)
	}
	return product
}
