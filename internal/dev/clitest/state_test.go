package clitest

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"kseg/internal/dev/logtest"
	"kseg/internal/dev/logtest/kraft"
)

func stateDisks(parts ...string) string {
	return filepath.Join(append([]string{root, "testdata", "cluster"}, parts...)...)
}

// stateAnswers gives what the live cluster answered to one question.
func stateAnswers(t tester, question string) (answers []row) {
	for line := range strings.Lines(string(read(t, stateDisks("answers.jsonl")))) {
		if strings.HasPrefix(line, `{"question":"`+question+`"`) {
			// Java writes a whole quota as 822.0.
			answers = append(answers, parse[row](t, []byte(strings.Replace(line, ".0}", "}", 1))))
		}
	}
	if len(answers) == 0 {
		t.Fatalf("there is no answer to %s", question)
	}
	return answers
}

func stateWhere(rows []row, names string, values ...string) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !slices.Contains(values, r.pick(names)) })
}

func stateSet(rows []row, names string) []string {
	return slices.Compact(slices.Sorted(slices.Values(column(rows, names))))
}

func TestTopicsAndClusterGiveTheLiveAnswers(t *testing.T) {
	t.Parallel()
	for _, path := range []string{stateDisks(), stateDisks("node-1"), stateDisks("node-3", "data-a", "views-0")} {
		topics, cluster := kseg("topics", path, "-o", "json"), kseg("cluster", path, "-o", "json")
		same(t, "exit codes", topics.exit+cluster.exit, 0)
		compare := func(from result, kind, question, fields string) {
			same(t, kind, stateSet(from.rows(t, kind), fields), stateSet(stateAnswers(t, question), fields))
		}
		compare(topics, "topic", "topic", "topic topicId partitions replicationFactor")
		compare(topics, "assignment", "partition", "topic partition leader replicas isr elr lastKnownElr")
		compare(cluster, "cluster", "cluster", "clusterId quorumLeader quorumEpoch")
		compare(cluster, "broker", "broker", "id host port rack fenced")
		compare(cluster, "feature", "feature", "name level")
		compare(cluster, "acl", "acl", "resourceType resource patternType principal host operation permission")
		compare(cluster, "quota", "quota", "user clientId name value")
		compare(cluster, "user", "scram", "user mechanism iterations")

		epochs := column(topics.rows(t, "assignment"), "topic partition leaderEpoch")
		for _, want := range stateAnswers(t, "partition") {
			if want.int("leaderEpoch") >= 0 && !slices.Contains(epochs, want.pick("topic partition leaderEpoch")) {
				t.Errorf("no assignment has %s", want.pick("topic partition leaderEpoch"))
			}
		}
		const fields = "resource name value sensitive"
		configs := stateAnswers(t, "config")
		ofBrokers := slices.Concat(stateWhere(configs, "type source", "broker DYNAMIC_BROKER_CONFIG"), stateWhere(configs, "resource source", " DYNAMIC_DEFAULT_BROKER_CONFIG"))
		same(t, "topics' settings", stateSet(topics.rows(t, "config"), fields), stateSet(stateWhere(configs, "source", "DYNAMIC_TOPIC_CONFIG"), fields))
		same(t, "brokers' settings", stateSet(cluster.rows(t, "config"), fields), stateSet(ofBrokers, fields))
		same(t, "groups' settings", stateSet(cluster.rows(t, "clientConfig"), fields), stateSet(stateWhere(configs, "type", "group"), fields))
	}
}

func TestTheAnswerSaysWhereItComesFrom(t *testing.T) {
	t.Parallel()
	const fields = "nodeId basis offset committedOffset complete"
	same(t, "all", column(jsonOf(t, 0, "source", "topics", stateDisks()), fields), []string{"3 leader 265 265 true"})
	same(t, "followers", column(jsonOf(t, 0, "source", "topics", stateDisks("node-2"), stateDisks("node-1")), fields), []string{"1 most-advanced 265 264 true"})
	contains(t, kseg("cluster", stateDisks("node-2")).stdout, "FENCED: Broker 2", "As of offset 264", "was shut down", "offsets 198-264")
	contains(t, kseg("topics", stateDisks(), "--at", now).stdout, "The log ends there")
	snapshot := glob(t, stateDisks("node-1", "data", "__cluster_metadata-0", "*198*.checkpoint"))[0]
	contains(t, kseg("topics", snapshot).stdout, "As of offset 197", "from that one snapshot")
}

func TestTopicsAtEachRecordedTime(t *testing.T) {
	t.Parallel()
	for _, checkpoint := range stateAnswers(t, "checkpoint") {
		r := kseg("topics", stateDisks(), "--at", checkpoint.text("time"), "-o", "json")
		if checkpoint.text("historyKept") == "false" {
			same(t, "too early", fmt.Sprint(r.exit, len(r.rows(t, "topic")), column(r.rows(t, "finding"), "code")), "1 0 [history-gone]")
			// That is the time in the header of the oldest snapshot.
			const earliest = "2026-12-25T10:48:09.396Z"
			contains(t, r.stderr, earliest)
			same(t, "the earliest", column(jsonOf(t, 0, "source", "topics", stateDisks(), "--at", earliest), "offset"), []string{"156"})
			continue
		}
		want := stateWhere(stateAnswers(t, "configAt"), "checkpoint source", checkpoint.text("checkpoint")+" DYNAMIC_TOPIC_CONFIG")
		same(t, "settings", stateSet(r.rows(t, "config"), "resource name value"), stateSet(want, "topic name value"))
		same(t, "offset", r.rows(t, "source")[0].int("offset"), checkpoint.int("metadataEnd")-1)
	}
}

func TestHistoryOfATopic(t *testing.T) {
	t.Parallel()
	changes := jsonOf(t, 0, "change", "topics", stateDisks(), "--topic", "shop.ord*", "--history")
	var want []string
	for _, at := range stateWhere(stateAnswers(t, "configAt"), "topic name", "shop.orders retention.ms")[:3] {
		want = append(want, at.text("value"))
	}
	same(t, "retention", column(stateWhere(changes, "what", "retention.ms"), "from to"), []string{want[0] + " " + want[1], want[1] + " " + want[2]})

	gone := stateWhere(stateAnswers(t, "absent"), "kind", "topicId")[0].text("name")
	same(t, "by its old id", column(jsonOf(t, 0, "change", "topics", stateDisks(), "--topic="+gone, "--history"), "subject what from"), []string{"staging deleted " + gone})
	r := kseg("topics", stateDisks(), "--topic="+gone)
	same(t, "not found", r.exit, 1)
	contains(t, r.stderr, "--history")
	same(t, "one partition", column(jsonOf(t, 0, "assignment", "topics", stateDisks(), "--topic", "views", "--partition", "2"), "topic partition"), []string{"views 2"})
}

// stateCommands are all the ways to ask about some disks.
func stateCommands(path string) (commands [][]string) {
	for _, words := range []string{
		"topics", "topics --history", "topics --topic shop-jobs", "cluster", "cluster --history", "cluster --at 1798195720184",
		"groups", "groups --history", "stats --retention --cleaner --now " + now,
	} {
		commands = append(commands, append(strings.Fields(words), path))
	}
	return commands
}

func TestNoOutputShowsASecret(t *testing.T) {
	t.Parallel()
	var secrets []string
	records := []kraft.Record{kraft.Topic("shop-jobs", 1), kraft.Partition(1, 0, 1)}
	for _, secret := range stateAnswers(t, "secret") {
		value := secret.text("value")
		secrets = append(secrets, value, base64.StdEncoding.EncodeToString([]byte(value)), hex.EncodeToString([]byte(value)))
		if raw, err := hex.DecodeString(secret.text("hex")); err == nil && len(raw) > 0 {
			secrets = append(secrets, secret.text("hex"), string(raw))
		}
		// The cluster set its secrets before its log now begins, so these put them into a history and into errors.
		password := kraft.Set(kraft.OfBroker, "1", "ssl.key.password", value)
		records = append(records, password, kraft.Set(kraft.OfTopic, "shop-jobs", "vendor.token", value), kraft.Set(77, "x", "retention.ms", value),
			password[:len(password)-1], append(kraft.Empty(99, 0), value...))
	}
	made := t.TempDir()
	check(t, logtest.WriteBatches(filepath.Join(made, "__cluster_metadata-0"), 0, kraft.Batches(0, records...)...))
	broken := copyTree(t, stateDisks("node-1", "data", "__cluster_metadata-0"), filepath.Join(t.TempDir(), "__cluster_metadata-0"))
	for _, snapshot := range glob(t, broken, "*.checkpoint") {
		edit(t, snapshot, func(data []byte) []byte { return data[:len(data)-200] })
	}
	properties := write(t, filepath.Join(t.TempDir(), "server.properties"), []byte("log.retention.ms=1\\\nssl.key.password="+secrets[0]))

	commands := slices.Concat(stateCommands(stateDisks("node-3")), stateCommands(made), stateCommands(broken),
		[][]string{{"stats", made, "--retention", "--server-properties", properties}})
	hidden := 0
	for _, command := range commands {
		for _, format := range []string{"table", "json", "csv"} {
			r := kseg(slices.Concat(command, []string{"-o", format, "--width", "0"})...)
			hidden += strings.Count(r.stdout, "(hidden)")
			for _, secret := range secrets {
				if strings.Contains(r.stdout+r.stderr, secret) {
					t.Errorf("%q is in %v", secret, r)
				}
			}
		}
	}
	same(t, "secrets were met", hidden > 20, true)
}

func TestStateTablesFitAndLeadWithWhatIsWrong(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("very-long.", 24) + "\x1b[2J"
	made := t.TempDir()
	check(t, logtest.WriteBatches(filepath.Join(made, "__cluster_metadata-0"), 0, kraft.Batches(0, kraft.Topic(long, 1), kraft.Topic("shop-jobs", 2),
		kraft.Partition(1, 0, 1), kraft.Partition(2, 0, 1001, 1002, 1003, 1004, 1005, 1006, 1007, 1008), kraft.Set(kraft.OfBroker, "", long, long))...))
	for _, command := range slices.Concat(stateCommands(stateDisks()), stateCommands(made)) {
		for line := range strings.Lines(kseg(append(command, "--width", "80")...).stdout) {
			if command[0] != "groups" && (utf8.RuneCountInString(line) > 81 || strings.Contains(line, "\x1b")) {
				t.Errorf("kseg %s prints %q", command, line)
			}
		}
	}
	lines := strings.Split(kseg("topics", stateDisks(), "--width", "80").stdout, "\n")
	contains(t, lines[0], "OFFLINE")
	same(t, "the first topics", strings.Fields(lines[4])[0]+" "+strings.Fields(lines[5])[0], "readings staging")
}

func TestStateThatTheDisksDoNotKnow(t *testing.T) {
	t.Parallel()
	gap := filepath.Join(root, "testdata", "cases", "metadata-gap")
	same(t, "a gap", column(jsonOf(t, 1, "source", "topics", gap), "complete"), []string{"false"})
	same(t, "where", column(jsonOf(t, 1, "finding", "cluster", gap), "severity code firstOffset lastOffset"), []string{"error offset-gap 17 112"})
	contains(t, kseg("topics", gap).stdout, "INCOMPLETE")

	newer := filepath.Join(t.TempDir(), "__cluster_metadata-0")
	check(t, logtest.WriteBatches(newer, 0, kraft.Batches(0, kraft.Empty(99, 0), kraft.Topic("a", 1))...))
	same(t, "a newer record", column(jsonOf(t, 0, "finding topic", "topics", newer), "code topic"), []string{"record-skipped __cluster_metadata", " a"})

	twoClusters := []string{stateDisks("node-1"), filepath.Join(corpus, "kafka-4.3")}
	id := stateAnswers(t, "cluster")[0].text("clusterId")
	for want, commands := range map[string][][]string{
		id:                              {append([]string{"topics"}, twoClusters...), append([]string{"stats", "--cleaner"}, twoClusters...)},
		"holds no __cluster_metadata-0": {{"cluster", stateDisks("node-3", "data-b")}},
	} {
		for _, command := range commands {
			r := kseg(command...)
			same(t, "refused", fmt.Sprint(r.exit, r.stdout), "2")
			contains(t, r.stderr, want)
		}
	}
}

func TestAMetadataLogWithoutSegmentsIsIncomplete(t *testing.T) {
	t.Parallel()
	dir := copyTree(t, stateDisks("node-1", "data"), t.TempDir())
	remove(t, dir, "__cluster_metadata-0", "*.log*")
	remove(t, dir, "__cluster_metadata-0", "*index*")
	for _, words := range []string{"topics", "topics --history", "cluster", "stats --retention", "stats --cleaner"} {
		args := append(strings.Fields(words), filepath.Join(dir, "views-1"))
		contains(t, kseg(args...).stdout, "INCOMPLETE")
		// The newest snapshot is named 198.
		same(t, words, column(stateWhere(jsonOf(t, 1, "finding", args...), "topic", "__cluster_metadata"), "code firstOffset"), []string{"log-missing 198"})
	}
	same(t, "a verdict", strings.Contains(kseg("topics", dir).stdout, "IN SYNC"), false)
	contains(t, kseg("groups", dir).stdout, "Ignored the metadata log")
}

func TestTheAnswerAboutRetentionIsNotFollowedByCharts(t *testing.T) {
	t.Parallel()
	views := stateDisks("node-1", "data", "views-1")
	contains(t, kseg("stats", views).stdout, "Batch sizes", "▇")
	for _, flag := range []string{"--retention", "--retention-ms=7d"} {
		_, after, found := strings.Cut(kseg("stats", views, flag).stdout, "The broker would delete")
		same(t, flag, found && !strings.Contains(after, "▇"), true)
	}
}

// statePlace names a replica as the answers do: by its node and log directory.
func statePlace(partitionDir string) string {
	dir := filepath.Dir(partitionDir)
	return strings.TrimPrefix(filepath.Base(filepath.Dir(dir)), "node-") + " " + filepath.Base(dir)
}

func TestRetentionAndTheCleanerAsTheRestartedClusterRanThem(t *testing.T) {
	t.Parallel()
	r := kseg("stats", stateDisks(), "--retention", "--cleaner", "--now", stateAnswers(t, "restarted")[0].text("to"), "-o", "json",
		"--server-properties", stateDisks("node-1", "server.properties"), "--all-replicas")
	same(t, "exit code", r.exit, 0)
	var deleted []string
	for _, s := range stateWhere(r.rows(t, "segment"), "deletable", "true") {
		reason := map[string]string{"time": "retention.ms", "size": "retention.bytes"}[s.text("reason")]
		deleted = append(deleted, statePlace(filepath.Dir(s.text("file")))+" "+s.pick("topic partition baseOffset bytes")+" "+reason)
	}
	same(t, "deleted", slices.Sorted(slices.Values(deleted)), stateSet(stateAnswers(t, "deleted"), "node dir topic partition baseOffset bytes reason"))

	got, want := map[string]string{}, map[string]string{}
	for _, c := range r.rows(t, "cleaner") {
		place := statePlace(c.text("dir")) + " " + c.pick("topic partition")
		if got[place] = "false null null"; c.text("due") == "true" {
			got[place] = c.pick("due dirtyFrom dirtyTo")
		}
	}
	for _, c := range stateAnswers(t, "cleaned") {
		if place := c.pick("node dir topic partition"); c.text("grew") == "true" {
			delete(got, place)
		} else {
			want[place] = c.pick("cleaned from to")
		}
	}
	same(t, "cleaned", got, want)

	reasons := map[string]string{}
	for _, c := range r.rows(t, "cleaner") {
		reasons[c.pick("topic partition")] = c.pick("reason limit")
	}
	wantReasons := map[string]string{
		"profiles 0": "below-dirty-ratio active-segment", "prices 0": "max-compaction-lag active-segment", "sessions 0": "min-compaction-lag min-compaction-lag",
		"shop.ledger 0": "open-transaction open-transaction", "shop.ledger 1": "dirty-ratio open-transaction",
	}
	maps.DeleteFunc(reasons, func(name, _ string) bool { return wantReasons[name] == "" })
	same(t, "reasons", reasons, wantReasons)
	same(t, "sources", stateSet(stateWhere(r.rows(t, "setting"), "topic name", "readings retention.ms"), "partition value source"),
		[]string{"0 396000000 cluster", "1 194400000 broker", "2 396000000 cluster"})
}

func TestStatsSaysWhatItAssumedAndWhatDiffers(t *testing.T) {
	t.Parallel()
	views := stateDisks("node-3", "data-b", "views-2")
	contains(t, kseg("stats", views, "--retention").stdout, "no metadata log", "Assumed: cleanup.policy=delete, retention.ms=604800000")
	properties := write(t, filepath.Join(t.TempDir(), "p"), []byte("\ufeff# saved on Windows\r\n  log.retention.\\\r\n    hours : 2 \r\n"))
	settings := jsonOf(t, 0, "setting", "stats", views, "--retention", "--server-properties", properties)
	same(t, "from the file", column(stateWhere(settings, "name", "retention.ms"), "value source setAs assumed"), []string{"7200000 server.properties log.retention.hours true"})

	contains(t, kseg("stats", stateDisks("node-1", "data", "views-0"), "--retention-ms", "7d", "-o", "json").stderr, "retention.ms of views differs: it is 324000000")
	compacted := jsonOf(t, 0, "segment", "stats", stateDisks("node-1", "data", "profiles-0"), "--retention-ms", "0", "--now", now)
	same(t, "compacted", stateSet(compacted, "deletable reason"), []string{"false cleanup-policy"})
}

func TestOneRetentionFlagLeavesTheTopicsOtherLimit(t *testing.T) {
	t.Parallel()
	// The topic was given this retention.ms.
	settings := jsonOf(t, 0, "setting", "stats", stateDisks("node-1", "data", "views-0"), "--retention-bytes", "1GiB")
	same(t, "retention.ms", column(stateWhere(settings, "name", "retention.ms"), "value source"), []string{"324000000 topic"})
}
