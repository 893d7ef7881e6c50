package tiered

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rsa"
	"crypto/sha3"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"kseg/internal/store/foreign"
)

// Keys are the private keys of Aiven's plug-in, by the ids of its encryption.key.pairs setting.
type Keys map[string]*rsa.PrivateKey

// ParseKey reads an RSA private key in PEM. The plug-in takes PKCS#8, and older tools write the same key in PKCS#1.
func ParseKey(text []byte) (*rsa.PrivateKey, error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, isRSA := parsed.(*rsa.PrivateKey); isRSA {
			return key, nil
		}
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return key, nil
		}
	}
	return nil, errors.New("holds no RSA private key in PEM without a passphrase; give the plug-in's private.key.file")
}

const errNoDataKey foreign.UnsupportedError = "is encrypted by the tiered-storage plug-in, and cannot be decrypted without a valid manifest"

// encryption is the part of a manifest that the plug-in's SegmentEncryptionMetadataV1 writes.
type encryption struct {
	// DataKey is KEYID:BASE64, the segment's AES key as the RSA key with that id has encrypted it.
	DataKey string
	// AAD is the additional authenticated data for AES-GCM.
	AAD []byte
}

// split returns the two parts of DataKey. The AES key is still encrypted.
func (e *encryption) split() (keyID string, dataKey []byte, err error) {
	keyID, text, _ := strings.Cut(e.DataKey, ":")
	dataKey, err = base64.StdEncoding.DecodeString(text)
	if err != nil || len(dataKey) == 0 {
		return "", nil, errors.New("its dataKey is not KEYID:BASE64")
	}
	return keyID, dataKey, nil
}

// segmentCipher decrypts the chunks and the indexes of one remote segment.
type segmentCipher struct {
	gcm cipher.AEAD
	aad []byte
}

// cipherFor decrypts a segment's key, as the plug-in's RsaEncryptionProvider does. A missing or wrong key is not damage.
func (k Keys) cipherFor(e *encryption) (*segmentCipher, error) {
	keyID, encrypted, err := e.split()
	if err != nil {
		return nil, err
	}
	if k[keyID] == nil {
		return nil, foreign.UnsupportedError(fmt.Sprintf("is encrypted by the tiered-storage plug-in; give its private key with --decryption-key %.80s=FILE", keyID))
	}
	wrongKey := foreign.UnsupportedError(fmt.Sprintf("is encrypted with another key than --decryption-key gives for the id %.80q", keyID))
	dataKey, err := rsa.DecryptOAEP(sha3.New512(), nil, k[keyID], encrypted, nil)
	if err != nil {
		return nil, wrongKey
	}
	block, err := aes.NewCipher(dataKey)
	if err != nil {
		return nil, wrongKey
	}
	// This form of GCM finds the nonce before the ciphertext, where the plug-in puts it.
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	return &segmentCipher{gcm, e.AAD}, err
}

// decrypt overwrites chunk.
func (c *segmentCipher) decrypt(chunk []byte) ([]byte, error) {
	plain, err := c.gcm.Open(chunk[:0], nil, chunk, c.aad)
	if err != nil {
		return nil, errors.New("cannot be decrypted: the key is right, but the bytes do not match their authentication tag")
	}
	return plain, nil
}

// decryptIndex decrypts one part of an .indexes object. A bad one is treated as appendChunk treats a bad chunk.
func (rs *RemoteSegment) decryptIndex(part Part, stored []byte) []byte {
	at := rs.Manifest.spans[part]
	if at.Size == 0 {
		return stored
	}
	plain, err := rs.cipher.decrypt(stored)
	if err != nil {
		rs.addBadChunk(BadChunk{Part: part, Position: at.Position, Length: at.Size, Err: err})
		plain = make([]byte, max(1, min(at.Size, int64(len(stored)))-int64(rs.cipher.gcm.Overhead())))
		fillAsBad(plain)
	}
	return plain
}
