package clitest

import (
	"crypto/rsa"
	"crypto/sha3"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"path/filepath"
	"testing"
)

// writeKeys makes old.pem and new.pem, for which the plug-in has encrypted the data keys of bucket-keyed.
// rsa.GenerateKey does not give the same key twice, so their primes come from their names.
func writeKeys(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for _, name := range []string{"old", "new"} {
		p, q, one := primeOf(name+" p"), primeOf(name+" q"), big.NewInt(1)
		key := &rsa.PrivateKey{PublicKey: rsa.PublicKey{N: new(big.Int).Mul(p, q), E: 65537}, Primes: []*big.Int{p, q}}
		key.D = new(big.Int).ModInverse(big.NewInt(int64(key.E)), new(big.Int).Mul(new(big.Int).Sub(p, one), new(big.Int).Sub(q, one)))
		key.Precompute()
		der, err := x509.MarshalPKCS8PrivateKey(key)
		check(t, err)
		write(t, filepath.Join(dir, name+".pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	}
	return dir
}

func primeOf(seed string) *big.Int {
	bits := sha3.SumSHAKE256([]byte(seed), 128)
	bits[0], bits[127] = bits[0]|0xc0, bits[127]|1
	n := new(big.Int).SetBytes(bits)
	for !n.ProbablyPrime(0) {
		n.Add(n, big.NewInt(2))
	}
	return n
}
