package recovery

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"kseg/decode/schema"
	"kseg/format"
	"kseg/internal/finding"
	"kseg/internal/kafka"
	"kseg/internal/logdir"
	"kseg/internal/replay/metadata"
)

// Voter is a controller of a dynamic quorum.
type Voter struct {
	ID   int32
	Host string
	Port uint16
}

// ParseVoters takes ID@HOST:PORT,..., as in controller.quorum.voters.
func ParseVoters(text string) (voters []Voter, err error) {
	for item := range strings.SplitSeq(text, ",") {
		idText, address, _ := strings.Cut(strings.TrimSpace(item), "@")
		id, idErr := strconv.ParseUint(idText, 10, 31)
		host, portText, _ := net.SplitHostPort(address)
		port, portErr := strconv.ParseUint(portText, 10, 16)
		if idErr != nil || portErr != nil || host == "" || port == 0 {
			return nil, fmt.Errorf("%q is not ID@HOST:PORT", item)
		}
		if slices.ContainsFunc(voters, func(v Voter) bool { return v.ID == int32(id) }) {
			return nil, fmt.Errorf("node %d is there twice", id)
		}
		voters = append(voters, Voter{int32(id), host, uint16(port)})
	}
	return voters, nil
}

// ensureQuorum makes sure that the nodes which were given can form a quorum. For a dynamic one, it adds the voters'
// record.
func (d *decider) ensureQuorum() error {
	switch r := d.surviving; {
	case r.votersRecord == nil && d.MetadataLog != nil && len(d.Voters) > 0:
		return fmt.Errorf("--voters: %s is of a static quorum; change controller.quorum.voters on every node instead", d.metadataPath)
	case r.votersRecord != nil || len(d.Voters) > 0:
		return d.addDynamicVoters()
	case r.dynamicQuorum && d.MetadataLog == nil:
		return d.refusal(finding.VotersUnknown, "The quorum was dynamic, and no disk says who its voters were.")
	case len(d.knownVoters) == 0:
		d.reportAssumption("The quorum is taken to be static, so every node needs controller.quorum.voters. For a dynamic one, give --voters.")
	}
	left := slices.DeleteFunc(slices.Clone(d.knownVoters), func(id int32) bool { return d.node(id) == nil })
	if len(d.knownVoters) > 0 && 2*len(left) <= len(d.knownVoters) {
		return d.refusal(finding.NoMajority, "The static quorum has the voters %s, and no majority of them is left.", metadata.JoinNodes(d.knownVoters))
	}
	return nil
}

// addDynamicVoters gives each voter that is left the id of the directory that it has now: a formatted one has a new id.
func (d *decider) addDynamicVoters() error {
	voters, listener := map[int32]schema.Value{}, schema.StringOf("CONTROLLER")
	if d.surviving.votersRecord != nil {
		last, err := d.surviving.decoder.DecodeControl(format.KRaftVoters, d.surviving.votersRecord)
		if err != nil {
			return logdir.InputError(d.metadataPath, err)
		}
		for _, voter := range last.Data.Field("voters").Items {
			if endpoints := voter.Field("endpoints").Items; len(endpoints) > 0 {
				listener = schema.StringOf(string(endpoints[0].Field("name").Bytes))
			}
			voters[int32(voter.Field("voterId").Int)] = voter
		}
		maps.DeleteFunc(voters, func(id int32, _ schema.Value) bool { return d.node(id) == nil || len(d.Voters) > 0 })
	} else {
		d.reportAssumption("The controllers' listener is taken to be named CONTROLLER.")
	}
	for _, v := range d.Voters {
		endpoint := schema.Fields{"name": listener, "host": schema.StringOf(v.Host), "port": schema.IntOf(v.Port)}
		voters[v.ID] = schema.StructOf(schema.Fields{
			"voterId": schema.IntOf(v.ID), "endpoints": schema.ArrayOf([]schema.Fields{endpoint}, schema.StructOf),
			"kRaftVersionFeature": schema.StructOf(schema.Fields{"minSupportedVersion": schema.IntOf(0), "maxSupportedVersion": schema.IntOf(1)}),
		})
	}
	if len(voters) == 0 {
		return d.refusal(finding.VotersUnknown, "Every voter of the dynamic quorum is lost.")
	}
	for id, voter := range voters {
		if d.node(id) == nil {
			return d.refusal(finding.NodeNotGiven, "--voters names node %d, which was not given.", id)
		}
		dir := d.node(id).MetadataDir()
		directory, valid := kafka.ParseUUID(dir.ID)
		if !valid {
			return fmt.Errorf("%s: has no directory.id in its meta.properties, which a voter of a dynamic quorum needs", dir.Path)
		}
		voters[id] = voter.With("voterDirectoryId", schema.UUIDOf(directory))
	}
	r := &d.records
	if d.MetadataLog == nil {
		r.control = append(r.control, r.controlRecord(format.KRaftVersion, "KRaftVersionRecord", schema.Fields{"kRaftVersion": schema.IntOf(1)}))
	}
	list := schema.ArrayOf(sortedKeys(voters), func(id int32) schema.Value { return voters[id] })
	r.control = append(r.control, r.controlRecord(format.KRaftVoters, "VotersRecord", schema.Fields{"voters": list}))
	return nil
}
