package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kseg/internal/broker/release"
	"kseg/internal/replay/metadata"
	"kseg/internal/row"
	"kseg/output/table"
)

// Cluster prints the answer of the cluster command: all of the state but its topics.
func (p *Printer) Cluster(state *metadata.State) error {
	return p.showMetadataAnswer(state, func() {
		p.emitClusterRows(state)
		p.emitClientRows(state.Image)
	}, func() {
		p.printBrokers(state)
		p.printClusterFacts(state)
		p.printNonTopicSettings(state.Image)
		p.printClientTables(state.Image)
	})
}

// emitClusterRows prints the rows of the quorum, the nodes, the features, and all settings but those of topics.
func (p *Printer) emitClusterRows(state *metadata.State) {
	p.emit(p.newRow("cluster").StringOrNull("clusterId", state.ClusterID).IntOrNull("quorumLeader", int64(state.Quorum.Leader)).
		IntOrNull("quorumEpoch", int64(state.Quorum.Epoch)).Int32s("voters", state.Voters))
	for _, b := range state.Brokers() {
		p.emit(addListenerFields(p.newRow("broker").Int("id", int64(b.ID)), b.Listeners).StringOrNull("rack", b.Rack).Bool("fenced", b.Fenced).
			Bool("shuttingDown", b.ShuttingDown).Int("epoch", b.Epoch).Strings("directories", metadata.IDStrings(b.Directories)))
	}
	for _, c := range state.Controllers() {
		p.emit(addListenerFields(p.newRow("controller").Int("id", int64(c.ID)), c.Listeners))
	}
	for _, f := range state.Features() {
		p.emit(p.newRow("feature").String("name", f.Name).Int("level", int64(f.Level)).StringOrNull("levelName", release.LevelName(f.Name, f.Level)))
	}
	for _, owner := range state.Resources() {
		if owner.Type == metadata.BrokerResource {
			p.emitConfigs("config", state.Image, owner)
		} else if owner.Type != metadata.TopicResource {
			p.emitConfigs("clientConfig", state.Image, owner)
		}
	}
}

func addListenerFields(o row.Object, listeners []metadata.Listener) row.Object {
	first, all := metadata.Listener{Port: -1}, make([]string, len(listeners))
	for i, l := range slices.Backward(listeners) {
		first, all[i] = l, l.Name+"://"+l.Address()
	}
	return o.StringOrNull("host", first.Host).IntOrNull("port", int64(first.Port)).Strings("listeners", all)
}

// emitClientRows prints the rows of ACLs, quotas and SCRAM users.
func (p *Printer) emitClientRows(image *metadata.Image) {
	for _, a := range image.ACLs() {
		p.emit(p.newRow("acl").Word("resourceType", a.ResourceType).String("resource", a.Resource).Word("patternType", a.PatternType).
			String("principal", a.Principal).String("host", a.Host).Word("operation", a.Operation).Word("permission", a.Permission))
	}
	for _, q := range image.Quotas() {
		o := addValueField(addValueField(addValueField(p.newRow("quota"), "user", q.Entity.User), "clientId", q.Entity.ClientID), "ip", q.Entity.IP)
		p.emit(o.String("name", q.Name).Float("value", q.Value))
	}
	for _, u := range image.Users() {
		p.emit(p.newRow("user").String("user", u.Name).Word("mechanism", u.Mechanism).Int("iterations", int64(u.Iterations)))
	}
}

// fencedText is a sentence with a space before it, or empty if no broker is fenced.
func fencedText(image *metadata.Image) string {
	var fenced []string
	for _, b := range image.Brokers() {
		if b.Fenced {
			fenced = append(fenced, table.Number(int64(b.ID)))
		}
	}
	switch len(fenced) {
	case 0:
		return ""
	case 1:
		return " Broker " + fenced[0] + " is fenced."
	}
	return " Brokers " + strings.Join(fenced, ", ") + " are fenced."
}

// brokerState gives a broker's state in words, and a rank that is lowest for the worst.
func brokerState(b *metadata.Broker) (rank int, state string) {
	switch {
	case b.Fenced && b.ShuttingDown:
		return 1, "fenced (shut down)"
	case b.Fenced:
		return 0, "fenced"
	case b.ShuttingDown:
		return 2, "shutting down"
	}
	return 3, "active"
}

func (p *Printer) printBrokers(state *metadata.State) {
	brokers, leads, holds := state.Brokers(), map[int32]int64{}, map[int32]int64{}
	for _, t := range state.Topics() {
		for _, partition := range t.Partitions() {
			leads[partition.Leader]++
			for _, node := range partition.Replicas {
				holds[node]++
			}
		}
	}
	if text := fencedText(state.Image); text != "" {
		if offline := leads[metadata.NoLeader]; offline > 0 {
			text += fmt.Sprintf(" Of the partitions, %s offline; see kseg topics.", countWithVerb(offline))
		}
		p.Section()
		p.Status(table.Red, "FENCED", text)
	}
	if len(brokers) == 0 {
		p.Section()
		p.Paragraph("", "No broker is registered.")
		return
	}
	slices.SortStableFunc(brokers, func(a, b *metadata.Broker) int {
		rankA, _ := brokerState(a)
		rankB, _ := brokerState(b)
		return rankA - rankB
	})
	columns := []table.Column{
		{Title: "BROKER"}, {Title: "STATE", Left: true}, {Title: "ADDRESS", Left: true}, {Title: "RACK", Left: true, Rank: 1},
		{Title: "LEADS", Rank: 2}, {Title: "REPLICAS", Rank: 3},
	}
	p.LongTable(columns, len(brokers), func(i int) []string {
		b, address := brokers[i], "-"
		if len(b.Listeners) > 0 {
			address = b.Listeners[0].Address()
		}
		_, text := brokerState(b)
		return []string{table.Number(int64(b.ID)), text, address, cmp.Or(b.Rack, "-"), table.Count(leads[b.ID]), table.Count(holds[b.ID])}
	})
}

func (p *Printer) printClusterFacts(state *metadata.State) {
	quorum := "voters " + nodesText(state.Voters)
	if state.Quorum.Leader >= 0 {
		quorum += fmt.Sprintf("; node %d leads in epoch %d", state.Quorum.Leader, state.Quorum.Epoch)
	}
	var features []string
	for _, f := range state.Features() {
		features = append(features, table.Printable(f.Name)+"="+release.LevelText(f.Name, f.Level))
	}
	p.Title("Cluster")
	p.Facts([2]string{"id", cmp.Or(table.Printable(state.ClusterID), "-")}, [2]string{"quorum", quorum},
		[2]string{"features", cmp.Or(strings.Join(features, ", "), "-")})
}

func (p *Printer) printNonTopicSettings(image *metadata.Image) {
	for _, owner := range image.Resources() {
		switch {
		case owner.Type == metadata.TopicResource:
			continue
		case owner == metadata.Resource{Type: metadata.BrokerResource}:
			p.Title("Settings of every broker")
		default:
			p.Title(table.Fit(fmt.Sprintf("Settings of %s %s", owner.Type, owner.Name), p.Width))
		}
		p.printSettingLines(image.Settings(owner))
	}
}

// printClientTables prints the ACLs, quotas and SCRAM users.
func (p *Printer) printClientTables(image *metadata.Image) {
	if acls := image.ACLs(); len(acls) > 0 {
		columns := []table.Column{
			{Title: "ACL", Left: true}, {Title: "PRINCIPAL", Left: true}, {Title: "OPERATION", Left: true}, {Title: "RESOURCE", Left: true}, {Title: "HOST", Left: true},
		}
		p.LongTable(columns, len(acls), func(i int) []string {
			a := acls[i]
			if a.PatternType == "PREFIXED" {
				a.Resource += "*"
			}
			return []string{a.Permission, a.Principal, a.Operation, a.ResourceType + " " + a.Resource, a.Host}
		})
	}
	if quotas := image.Quotas(); len(quotas) > 0 {
		p.LongTable([]table.Column{{Title: "QUOTA FOR", Left: true}, {Title: "NAME", Left: true}, {Title: "VALUE"}}, len(quotas), func(i int) []string {
			return []string{quotas[i].Entity.String(), quotas[i].Name, quotas[i].ValueText()}
		})
	}
	if users := image.Users(); len(users) > 0 {
		p.LongTable([]table.Column{{Title: "USER", Left: true}, {Title: "MECHANISM", Left: true}, {Title: "ITERATIONS"}}, len(users), func(i int) []string {
			return []string{users[i].Name, users[i].Mechanism, table.Number(int64(users[i].Iterations))}
		})
	}
}
