package clitest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kseg/internal/dev/s3test"
)

var keyedBucket = filepath.Join(root, "testdata", "tiered", "bucket-keyed")

// withKeys adds the flags that give two key files in dir for the ids old and new.
func withKeys(dir, forOld, forNew string, args ...string) []string {
	return append(args, "--decryption-key", "old="+filepath.Join(dir, forOld), "--decryption-key", "new="+filepath.Join(dir, forNew))
}

func TestEncryptedSegmentsGiveTheirOriginalFiles(t *testing.T) {
	t.Parallel()
	keys := writeKeys(t)
	// The plug-in's classes have encrypted the first three segments of this partition.
	plain := copyTree(t, glob(t, tieredBucket, "*", "*", "payments-*", "0")[0], filepath.Join(t.TempDir(), "payments-mVvGmeCeQVGs7F4lUdTC5w", "0"))
	for _, later := range []string{"158", "279", "300", "420", "439", "563"} {
		remove(t, plain, "*"+later+"-*")
	}
	want, got := filepath.Join(t.TempDir(), "payments-0"), filepath.Join(t.TempDir(), "payments-0")
	same(t, "exit", kseg("salvage", plain, "--to", want).exit, 0)
	same(t, "exit", kseg(withKeys(keys, "old.pem", "new.pem", "salvage", keyedBucket, "--to", got)...).exit, 0)
	same(t, "files", contents(t, got), contents(t, want))
	contains(t, kseg(withKeys(keys, "old.pem", "new.pem", "verify", keyedBucket)...).stdout, "OK: 0 errors, 0 warnings")
}

func TestAWrongKeyIsNotDamage(t *testing.T) {
	t.Parallel()
	keys := writeKeys(t)
	write(t, filepath.Join(keys, "text"), []byte("no key"))
	noManifest := copyTree(t, keyedBucket, filepath.Join(t.TempDir(), "bucket"))
	remove(t, noManifest, "*", "*", "*", "0", "*154-*manifest")
	for _, command := range [][]string{{"verify"}, {"dump"}, {"stats"}, {"salvage", "--dry-run"}} {
		for want, args := range map[string][]string{
			"--decryption-key old=FILE":   {keyedBucket},
			`gives for the id "old"`:      withKeys(keys, "new.pem", "old.pem", keyedBucket),
			`gives for the id "new"`:      withKeys(keys, "old.pem", "old.pem", keyedBucket),
			"without a valid manifest":    withKeys(keys, "old.pem", "new.pem", noManifest),
			"holds no RSA private key in": withKeys(keys, "old.pem", "text", keyedBucket),
		} {
			r := kseg(slices.Concat(command, args)...)
			if said := strings.Join(strings.Fields(r.stdout+r.stderr), " "); r.exit != 2 || !strings.Contains(said, want) || strings.Contains(said, "corrupt") || strings.Contains(said, "damage") {
				t.Errorf("want %q from %v", want, r)
			}
		}
	}
}

func TestAChangedEncryptedObjectIsDamage(t *testing.T) {
	t.Parallel()
	keys := writeKeys(t)
	for _, object := range []string{"*000-*.log", "*029-*.log", "*029-*.indexes"} {
		bucket := copyTree(t, keyedBucket, filepath.Join(t.TempDir(), "bucket"))
		path := glob(t, bucket, "*", "*", "*", "0", object)[0]
		edit(t, path, func(data []byte) []byte { data[len(data)-1]++; return data })
		findings := column(jsonOf(t, 1, "finding", withKeys(keys, "old.pem", "new.pem", "verify", bucket)...), "code file")
		if !slices.Contains(findings, "chunk-corrupt "+path) {
			t.Errorf("%s: %q", object, findings)
		}
	}
}

func TestAnIcebergTableIsNamedAndNotCalledLost(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	write(t, filepath.Join(bucket, "warehouse", "default", "clicks", "data", "partition=0", "00001-1-a-00001.parquet"), []byte("PAR1"))
	write(t, filepath.Join(bucket, "warehouse", "default", "clicks", "metadata", "3LSAMsEbS-qGDecyx85eyA.puffin"), []byte("PFA1"))
	for _, command := range [][]string{{"verify"}, {"dump"}, {"stats"}, {"find", "--offset", "1"}} {
		for _, args := range [][]string{{bucket}, {bucket, "--topic", "clicks"}, {tieredData, "--remote", bucket}, {filepath.Join(tieredData, "clicks-0"), "--remote", bucket}} {
			if r := kseg(slices.Concat(command, args)...); r.exit != 2 || !strings.Contains(r.stderr, "Iceberg") || strings.Contains(r.stdout+r.stderr, "upload-missing") {
				t.Errorf("%v", r)
			}
		}
	}
}

func TestAZipMayBeginWithASplitMarker(t *testing.T) {
	t.Parallel()
	log := glob(t, corpus, "kafka-4.3", "orders-0", "*.log")[0]
	want := kseg("dump", "-f", `%o\n`, log).stdout
	for _, marker := range []string{"PK\x07\x08", "PK00"} {
		archive := bytes.NewBufferString(marker)
		w := zip.NewWriter(archive)
		w.SetOffset(int64(len(marker)))
		member, err := w.Create("orders-0/" + filepath.Base(log))
		check(t, err)
		_, err = member.Write(read(t, log))
		check(t, err)
		check(t, w.Close())
		for size, exit := range map[int]int{archive.Len(): 0, archive.Len() - 30: 2} {
			r := kseg("dump", "-f", `%o\n`, write(t, filepath.Join(t.TempDir(), "disk.zip"), archive.Bytes()[:size]))
			if r.exit != exit || r.stdout != want || want == "" {
				t.Errorf("%v", r)
			}
		}
	}
}

// frontOf serves a bucket with one partition, through a front that may answer a request itself.
func frontOf(t *testing.T, answers func(http.ResponseWriter, *http.Request) bool) (endpoint string) {
	t.Helper()
	server := s3test.Start()
	t.Cleanup(server.Close)
	server.PutTree("orders-0/", filepath.Join(corpus, "kafka-4.3", "orders-0"))
	target, err := url.Parse(server.URL)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // A prefetch request may be cancelled.
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !answers(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(front.Close)
	return front.URL
}

func TestOtherKindsOfBucket(t *testing.T) {
	t.Parallel()
	refuseIf := func(status int, code string, refused func(*http.Request) bool) func(http.ResponseWriter, *http.Request) bool {
		return func(w http.ResponseWriter, r *http.Request) bool {
			if refused(r) {
				s3test.Refuse(w, status, code)
			}
			return refused(r)
		}
	}
	payer := refuseIf(403, "AccessDenied", func(r *http.Request) bool { return r.Header.Get("X-Amz-Request-Payer") != "requester" })
	for _, c := range []struct {
		name, flags string
		answers     func(http.ResponseWriter, *http.Request) bool
	}{
		{"Google's", "", refuseIf(403, "SignatureDoesNotMatch", func(r *http.Request) bool { return strings.Contains(r.Header.Get("Authorization"), "accept-encoding") })},
		{"directory", "", refuseIf(400, "InvalidRequest", func(r *http.Request) bool { return !strings.HasSuffix("/"+r.FormValue("prefix"), "/") })},
		{"public", "--no-sign-request", refuseIf(403, "InvalidAccessKeyId", func(r *http.Request) bool { return r.Header.Get("Authorization") != "" })},
		{"requester pays", "--request-payer", payer}, {"requester pays", "--request-payer requester", payer}, {"requester pays", "--request-payer=requester", payer},
		{"empty pages", "", func(w http.ResponseWriter, r *http.Request) bool {
			query := r.URL.Query()
			if query.Has("list-type") && !query.Has("continuation-token") {
				_, _ = fmt.Fprint(w, "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>first</NextContinuationToken></ListBucketResult>")
				return true
			}
			if query.Get("continuation-token") == "first" {
				query.Del("continuation-token")
				r.URL.RawQuery = query.Encode()
			}
			return false
		}},
	} {
		endpoint := frontOf(t, c.answers)
		for _, path := range []string{"orders-0", "orders-0/00000000000000000000.log", "orders-0/none.log"} {
			got := kseg(slices.Concat([]string{"dump", "-f", `%o\n`, "--endpoint-url", endpoint}, strings.Fields(c.flags), []string{"s3://" + s3test.Bucket + "/" + path})...)
			if want := kseg("dump", "-f", `%o\n`, filepath.Join(corpus, "kafka-4.3", path)); got.exit != want.exit || got.stdout != want.stdout {
				t.Errorf("%s: %v", c.name, got)
			}
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	t.Parallel()
	for _, c := range [][4]string{
		{"AccessDenied", "Access Denied", "", "or the bucket needs --request-payer"},
		{"AccessDenied", "Access Denied", "--no-sign-request", "leave out --no-sign-request"},
		{"AccessDenied", "with an explicit deny in a service control policy", "", "the service control policy denies s3:ListBucket"},
		{"AccessDenied", "because no VPC endpoint policy allows the action", "", "no VPC endpoint policy allows s3:ListBucket"},
		{"ExpiredToken", "", "", "the credentials have expired"}, {"AllAccessDisabled", "", "", "has disabled bucket"}, {"KMS.DisabledException", "", "", "KMS key"},
	} {
		endpoint := frontOf(t, func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(http.StatusForbidden)
			_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", c[0], c[1])
			return true
		})
		r := kseg(strings.Fields("dump s3://" + s3test.Bucket + "/orders-0 --endpoint-url " + endpoint + " " + c[2])...)
		contains(t, strings.Join(strings.Fields(r.stderr), " "), c[3])
	}
}
