package clitest

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kseg/format"
	"kseg/internal/dev/logtest"
)

// askedLog has offsets 0 to 4, and a marker at 5.
func askedLog(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "sales-3")
	batch := logtest.Simple(2, 0, `{"id":9007199254740993,"name":"=cmd|x"}`, `{"id":9007199254740992,"name":"a,\"b\"\nc"}`, "plain", "\xfb\x00", "")
	for i := range batch.Records {
		batch.Records[i].Key, batch.Records[i].Timestamp = []byte{0, 0, 0, 0, 0, 0, 0, byte(i)}, 1000
	}
	batch.Records[0].Headers = []logtest.Header{{Key: "a", Value: []byte("1")}, {Key: "b"}}
	batch.Records[4].Key, batch.Records[4].Value = nil, nil
	check(t, logtest.WriteBatches(dir, 0, batch, logtest.Marker(5, 1000, logtest.Producer{ID: 1}, format.Commit)))
	return dir
}

func TestWhereSelectsAndCountsItsFailures(t *testing.T) {
	t.Parallel()
	dir := askedLog(t)
	for expression, want := range map[string]string{
		".value.id == 9007199254740993": "0", `.value == "plain"`: "2", ".value == null": "4", `.valueEncoding == "base64"`: "3",
		`any(.headers[]; .key == "a")`: "0", `.topic == "sales" and .offset > 2`: "3 4", `keys | contains(["valueEncoding"])`: "3",
	} {
		same(t, expression, strings.Join(column(jsonOf(t, 0, "record control", "dump", dir, "--where", expression), "offset"), " "), want)
	}
	contains(t, kseg("dump", dir, "--where", ".value.id > 0").stderr, "--where failed on 2 records", "offset 2")
	r := kseg("dump", "/no/such/path", "--where", ".value ==")
	same(t, "a mistake, before any input", fmt.Sprint(r.exit, strings.Contains(r.stderr, "--where"), strings.Contains(r.stderr, "such")), "2 true false")
}

func TestADecimalComparesAsANumber(t *testing.T) {
	t.Parallel()
	data := filepath.Join(root, "testdata/payloads/data")
	asked := func(expression string) result {
		return kseg("dump", filepath.Join(data, "orders-0"), "--schemas", data, "--where", expression)
	}
	want := asked("(.value.total // 0 | tonumber) > 1000000").stdout
	same(t, "without tonumber", asked(".value.total > 1000000").stdout, want)
	same(t, "it leaves some out", asked(".value.total").stdout == want, false)
}

func TestCSVHasTheFieldsAndNoFormula(t *testing.T) {
	t.Parallel()
	dir := askedLog(t)
	same(t, "chosen fields", kseg("dump", dir, "-o", "csv", "--fields", "offset,value.id,value.name,headers.0.key", "-n", "3").stdout,
		"offset,value.id,value.name,headers.0.key\r\n0,9007199254740993,'=cmd|x,a\r\n1,9007199254740992,\"a,\"\"b\"\"\nc\",\r\n2,,,\r\n")
	same(t, "the last rows", kseg("dump", dir, "--fields", "offset,value,valueEncoding", "--tail", "2").stdout, "offset,value,valueEncoding\r\n3,'+wA=,base64\r\n4,,\r\n")
	same(t, "no row", kseg("dump", dir, "--fields", "offset", "--key", "none").stdout, "offset\r\n")
	same(t, "markers", kseg("dump", dir, "--rows", "control", "--fields", "offset,controlType").stdout, "offset,controlType\r\n5,COMMIT\r\n")
	contains(t, kseg("dump", dir, "--fields", "vaule.id").stderr, `no field "vaule"`)

	for command, rows := range map[string]int{"stats": 1, "stats --segments": 1, "find --offset 1": 1, "dump --batches": 2, "txn --rows txnSummary": 1} {
		lines, err := csv.NewReader(strings.NewReader(kseg(append(strings.Fields(command), dir, "-o", "csv")...).stdout)).ReadAll()
		check(t, err)
		same(t, command, len(lines), 1+rows)
	}
	r := kseg("dump", filepath.Join(damaged, "wrong-crc"), "--fields", "offset")
	same(t, "damage stays out of the file", fmt.Sprint(r.exit, strings.Contains(r.stdout, "crc")), "1 false")
	contains(t, r.stderr, "bad-crc", "offsets 7-8")
}

func TestAFormatStringWritesRawBytes(t *testing.T) {
	t.Parallel()
	dir := askedLog(t)
	same(t, "every verb", kseg("dump", dir, "-n", "1", "-f", `%t|%p|%o|%T|%k|%K|%S|%h|%%\t\r\x41\\\n`).stdout, "sales|3|0|1000|\x00\x00\x00\x00\x00\x00\x00\x00|8|39|a=1,b=NULL|%\t\rA\\\n")
	same(t, "null", kseg("dump", dir, "--tail", "2", "-f", "%R%s%K").stdout, "\x00\x00\x00\x02\xfb\x008\xff\xff\xff\xff-1")
	same(t, "an empty row is a row", kseg("dump", dir, "--tail", "1", "-f", "%s").stdout, "")
	contains(t, kseg("dump", dir, "-f", "%z").stderr, "%z, which is not one of")
	contains(t, kseg("dump", dir, "-f", "%s", "-o", "json").stderr, "one of --format and --output")
}

func TestWhatATableShowsCanBeSearchedFor(t *testing.T) {
	t.Parallel()
	dir := askedLog(t)
	contains(t, kseg("dump", "-r", dir).stdout, "0x0000000000000002 plain")
	same(t, "a key", column(jsonOf(t, 0, "record", "dump", dir, "--key", "0x0000000000000002"), "offset"), []string{"2"})

	metadata := filepath.Join(root, "testdata/cluster/node-1/data/__cluster_metadata-0")
	table := kseg("dump", "-r", "--width", "0", metadata)
	contains(t, table.stderr, "the earlier state is in the snapshot", "kseg topics")
	shown := strings.Count(table.stdout, "retention.ms=")
	same(t, "the table shows some", shown > 0, true)
	same(t, "as the table has it", len(jsonOf(t, 0, "record", "dump", metadata, "--grep", `retention\.ms=`)), shown)
	same(t, "as JSON has it", len(jsonOf(t, 0, "record", "dump", metadata, "--grep", `retention\.ms"`)), shown)
}

func TestAShortAnswerIsExitOneInEveryCommand(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(dir string){
		"cut between two batches": func(dir string) {
			edit(t, logtest.Path(dir, 126, ".log"), func(b []byte) []byte { return b[:format.ParseFrame(b).Size] })
		},
		"cut, with no indexes": func(dir string) {
			edit(t, logtest.Path(dir, 126, ".log"), func(b []byte) []byte { return b[:format.ParseFrame(b).Size] })
			remove(t, dir, "*index")
		},
		"a segment missing":        func(dir string) { remove(t, dir, "*126.*") },
		"the last segment missing": func(dir string) { remove(t, strings.TrimSuffix(glob(t, dir, "*.log")[2], "log")+"*") },
		"a segment renamed": func(dir string) {
			check(t, os.Rename(logtest.Path(dir, 0, ".log"), logtest.Path(dir, 0, ".log.bak")))
			remove(t, dir, "*00000.*index")
		},
	} {
		for _, dir := range []string{copyOf(t, rolled), copyWithContext(t, rolled)} {
			harm(dir)
			for _, command := range []string{"dump -r", "dump", "dump --committed", "dump -r --tail 400", "stats", "txn", "salvage --dry-run", "diff " + filepath.Join(corpus, rolled)} {
				if r := kseg(append(strings.Fields(command), dir, "-o", "json")...); r.exit != 1 || len(r.rows(t, "finding")) == 0 {
					t.Errorf("%s: %.300v", name, r)
				}
			}
		}
	}
}

func TestARareStringIsFoundHoweverItIsWrittenAndWhereverItLies(t *testing.T) {
	t.Parallel()
	var batches []logtest.Batch
	values := []string{"no JSON", `{"id":"a"}`, `{"id":"rare"}`, `{"id":"b"}`, `{"id":"r\u0061re"}`, `{"other":"rare"}`, `{"id":"c"}`, "no JSON", `{"id":"d"}`, `{"id":"rare"}`}
	for offset := 0; offset < len(values); offset += 2 {
		batches = append(batches, logtest.Simple(2, int64(offset), values[offset:offset+2]...))
	}
	dir := filepath.Join(t.TempDir(), "t-0")
	check(t, logtest.WriteBatches(dir, 0, batches...))
	r := kseg("dump", dir, "--where", `.value.id == "rare"`, "-f", "%o ")
	same(t, "--where", r.stdout, "2 4 9 ")
	contains(t, r.stderr, "failed on at least 1 record", "offset 0")
	same(t, "--grep", kseg("dump", dir, "--grep", "rare", "-f", "%o ").stdout, "2 5 9 ")
	same(t, "both", kseg("dump", dir, "--grep", "u00", "--where", `.value.id == "rare"`, "-f", "%o ").stdout, "4 ")
}
