package clitest

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/dev/logtest"
	"kseg/internal/dev/logtest/kraft"
	"kseg/internal/dev/packtest"
)

var firstNode = filepath.Join(root, "testdata/cluster/node-1/data")

// leakFinder holds pieces of secrets as text, base64 and hex.
type leakFinder []string

func leaksOf(secrets ...[]byte) (pieces leakFinder) {
	const size = 9
	for _, secret := range secrets {
		// Every start gives every alignment of base64, and a secret that is printed in part.
		for i := 0; i+size <= len(secret); i++ {
			piece := secret[i : i+size]
			pieces = append(pieces, string(piece), base64.StdEncoding.EncodeToString(piece), hex.EncodeToString(piece), fmt.Sprintf("% x", piece[:8]))
		}
	}
	return pieces
}

func (f leakFinder) in(r result) bool {
	return slices.ContainsFunc(f, func(piece string) bool { return strings.Contains(r.stdout, piece) || strings.Contains(r.stderr, piece) })
}

func (f leakFinder) refuse(t *testing.T, r result) {
	t.Helper()
	if f.in(r) {
		t.Errorf("a secret is in %v", r)
	}
}

func clusterSecrets(t *testing.T) (secrets [][]byte) {
	t.Helper()
	for line := range bytes.Lines(read(t, filepath.Join(root, "testdata/cluster/answers.jsonl"))) {
		if answer := parse[row](t, line); answer.text("question") == "secret" {
			secret, err := hex.DecodeString(answer.text("hex"))
			check(t, err)
			if len(secret) == 0 {
				secret = []byte(answer.text("value"))
			}
			// The other made-up values in the cluster start the same way.
			secrets = append(secrets, bytes.TrimPrefix(secret, []byte("made-up-")))
		}
	}
	same(t, "secrets", len(secrets), 6)
	return secrets
}

func TestNoCommandPrintsTheClustersSecrets(t *testing.T) {
	t.Parallel()
	cluster := filepath.Join(root, "testdata/cluster")
	leaks := leaksOf(clusterSecrets(t)...)
	run := func(command string, paths ...string) {
		for _, output := range []string{"table", "json", "csv"} {
			r := kseg(slices.Concat(strings.Fields(command), paths, []string{"-o", output})...)
			if leaks.refuse(t, r); r.exit > 1 {
				t.Errorf("%v", r)
			}
		}
	}
	for _, command := range []string{"dump -r --batches", "verify -v", "stats --retention", "topics", "topics --history", "cluster", "cluster --history", "groups", "txn --all", "find --offset 200"} {
		run(command, cluster)
	}
	run("repair --dry-run", firstNode)
	run("salvage --dry-run", filepath.Join(firstNode, "__cluster_metadata-0"))
	run("diff", firstNode, filepath.Join(cluster, "node-2/data"))

	withSecrets := 0
	for _, file := range append(glob(t, firstNode, "__cluster_metadata-0", "*198*.checkpoint"), glob(t, firstNode, "bootstrap.checkpoint")...) {
		if leaks.in(kseg("dump", "-r", file, "--show-secrets", "-o", "json")) {
			withSecrets++
		}
		for _, command := range []string{"dump -r", "dump -r --decoder none", "dump -r --value-format hex", "dump -r --value-format base64"} {
			run(command, file)
		}
		leaks.refuse(t, kseg("dump", file, "-f", "%k%s%h"))
		for _, batch := range jsonOf(t, 0, "batch", "dump", file) {
			run("explain --position "+batch.text("position"), file)
		}
		for _, record := range jsonOf(t, 0, "record", "dump", "-r", file) {
			leaks.refuse(t, kseg("find", file, "--offset", record.text("offset")))
		}
	}
	same(t, "--show-secrets shows some", withSecrets > 0, true)
}

const password = "correct-horse-battery-staple"

// secretBatch has a setting that is no secret at offset 0, and then a record of each type with a secret.
func secretBatch(secret string) logtest.Batch {
	text := string(rune(len(secret)+1)) + secret
	return logtest.Simple(2, 0, string(kraft.Set(kraft.OfTopic, "orders", "retention.ms", "604800000")),
		string(kraft.Set(kraft.OfBroker, "1", "ssl.key.password", secret)),
		"\x01\x0b\x00\x04bob\x01"+text+text+text+"\x00\x00\x10\x00\x00",
		"\x01\x0a\x00\x02o\x02r\x01"+strings.Repeat("\x00", 24)+text+"\x00",
		"\x01\x1a\x00"+text+"\x00")
}

func TestSecretsAreMaskedWhereverTheLogLies(t *testing.T) {
	t.Parallel()
	leaks := leaksOf([]byte(password))
	compressed, undecodable := secretBatch(password), secretBatch(password)
	compressed.Codec = format.LZ4
	undecodable.Records[1].Value[2] = 9
	undecodable.Records[2].Value = append(undecodable.Records[2].Value, 7)
	for name, batch := range map[string]logtest.Batch{"plain": secretBatch(password), "compressed": compressed, "undecodable": undecodable} {
		dir, log := t.TempDir(), batch.Bytes()
		inPlace := write(t, logtest.Path(filepath.Join(dir, "a/__cluster_metadata-0"), 0, ".log"), log)
		paths := []string{
			inPlace, write(t, filepath.Join(dir, "renamed.bin"), log), write(t, filepath.Join(dir, "log.gz"), packtest.Compress("gzip", log)),
			write(t, filepath.Join(dir, "a.tar"), packtest.Tar(packtest.Tree("a/", filepath.Join(dir, "a"))...)),
			write(t, logtest.Path(filepath.Join(dir, "b/__cluster_metadata-0.bak"), 0, ".log"), log),
			write(t, logtest.Path(filepath.Join(dir, "c/backup-1"), 0, ".log"), log),
		}
		other := write(t, logtest.Path(filepath.Join(dir, "other/__cluster_metadata-0"), 0, ".log"), secretBatch("another").Bytes())
		leaks.refuse(t, ksegFed(bytes.NewReader(log), "dump", "-", "-f", "%s"))
		for _, path := range paths {
			for _, command := range []string{
				"dump -r", "dump -r -o json", "dump -o csv", "dump -f %s", "dump -r --tail 4 --decoder none --value-format hex", "find --offset 1",
				"find --offset 1 --value-format base64 -o json", "explain --offset 1", "explain --offset 1 -o json", "diff " + other, "diff -o json " + other,
			} {
				args := append(strings.Fields(command), path)
				leaks.refuse(t, kseg(args...))
				if r := kseg(append(args, "--show-secrets")...); !leaks.in(r) && name == "plain" {
					t.Errorf("no secret is in %v", r)
				}
			}
			same(t, path, column(jsonOf(t, 0, "record", "dump", "-r", path), "masked"), []string{"", "true", "true", "true", "true"})
			for _, filter := range [][]string{{"--grep", "horse"}, {"--grep", `\x{80}|horse`}, {"--where", `tostring | contains("horse")`}} {
				same(t, filter[1], len(jsonOf(t, 0, "record", append([]string{"dump", path}, filter...)...)), 0)
			}
			same(t, "the mask matches", len(jsonOf(t, 0, "record", "dump", path, "--decoder", "none", "--grep", `\*\*\*\*`)), 4)
		}
		r := kseg("dump", "-r", inPlace)
		contains(t, r.stdout, "orders retention.ms=604800000")
		contains(t, r.stderr, "masked with * in 4 records", "--show-secrets")
		same(t, "dump-log is Kafka's text", leaks.in(kseg("dump-log", "--files", inPlace, "--print-data-log")), true)
	}
}

func TestARecordOfAnUnknownTypeIsMaskedInARenamedOrPipedLog(t *testing.T) {
	t.Parallel()
	path := write(t, filepath.Join(t.TempDir(), "renamed"), logtest.Simple(2, 0, string(kraft.Topic("orders", 1)), "\x01\x63\x00"+password).Bytes())
	same(t, "its value", kseg("dump", path, "--from-offset", "1", "-f", "%s").stdout, "\x01\x63\x00"+strings.Repeat("*", len(password)))
	leaksOf([]byte(password)).refuse(t, kseg("explain", path, "--offset", "1"))
	contains(t, ksegFed(bytes.NewReader(read(t, path)), "dump", "-", "-f", "%s").stdout, "\x01\x63\x00"+strings.Repeat("*", len(password)))
}

func TestDamageUncoversNoSecret(t *testing.T) {
	t.Parallel()
	leaks, batch := leaksOf([]byte(password)), secretBatch(password).Bytes()
	next := kraft.Batches(5, kraft.Topic("orders", 1))[0].Bytes()
	dir := t.TempDir()
	for position := range batch {
		for _, damage := range []func([]byte){
			func(b []byte) { b[0] ^= 0xff }, func(b []byte) { b[0] ^= 0x20 }, func(b []byte) { clear(b[:min(len(b), 6)]) },
		} {
			log := slices.Concat(batch, next)
			damage(log[position:len(batch)])
			for _, path := range []string{logtest.Path(filepath.Join(dir, "__cluster_metadata-0"), 0, ".log"), filepath.Join(dir, "renamed")} {
				write(t, path, log)
				leaks.refuse(t, kseg("dump", "-r", path, "-o", "json"))
				leaks.refuse(t, kseg("explain", path, "--position", "0", "-o", "json"))
			}
			leaks.refuse(t, ksegFed(bytes.NewReader(log), "dump", "-", "-f", "%k%s%h"))
		}
	}
	torn := write(t, filepath.Join(dir, "torn"), batch[:len(batch)-3])
	leaks.refuse(t, kseg("explain", torn, "--position", "0"))
}

func TestAUsersRecordsAreNotMasked(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "readings-0")
	check(t, logtest.WriteBatches(dir, 0, logtest.Simple(2, 0, "\x01\x04\x00 not a setting\x00", "\x01\x0b\x00\x00")))
	same(t, "raw bytes", kseg("dump", dir, "-f", "%s").stdout, "\x01\x04\x00 not a setting\x00\x01\x0b\x00\x00")
	check(t, logtest.WriteBatches(dir, 2, logtest.Simple(2, 2, "\x01damaged\x00"), logtest.Simple(2, 3, "valid")))
	edit(t, logtest.Path(dir, 2, ".log"), func(b []byte) []byte { return bytes.Replace(b, []byte("damaged"), []byte("DAMAGED"), 1) })
	contains(t, kseg("dump", dir, "-f", "%s").stdout, "DAMAGED")
	for _, r := range []result{kseg("dump", "-r", filepath.Join(corpus, "kafka-4.3"), "--topic", "[^_]*", "-o", "json"), kseg("explain", filepath.Join(damaged, "wrong-crc"), "--offset", "7", "-o", "json")} {
		same(t, r.args[0], strings.Contains(r.stdout, `"masked"`) || r.stdout == "", false)
	}
}
