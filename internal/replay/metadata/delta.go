package metadata

import (
	"slices"

	"kseg/decode/schema"
	"kseg/internal/kafka"
)

// delta applies decoded records to an image, as Kafka's MetadataDelta does.
type delta struct {
	*Image
	// nextSnapshot is the oldest snapshot's image while the records before it are replayed,
	// and otherwise nil. Image then holds only what those records set.
	nextSnapshot *Image
	// missedRecords says that records were missed, so a value that the image lacks may have been set.
	missedRecords bool
	// onChange, if set, is told of each change.
	onChange func(subject Subject, what string, from, to Value)
	// contradiction is why the last record cannot follow those before it, if it cannot.
	contradiction string
	// needs, if set, collects what a Kafka release must support to replay the records.
	needs *ReleaseNeeds
}

func (d *delta) apply(message *schema.Message) {
	d.contradiction = ""
	switch r := &message.Data; message.Type {
	case "TopicRecord":
		d.addTopic(r)
	case "RemoveTopicRecord":
		d.removeTopic(r)
	case "PartitionRecord":
		d.addPartition(r)
	case "PartitionChangeRecord":
		d.changePartition(r)
	case "ClearElrRecord":
		d.clearELR(r)
	case "ConfigRecord":
		d.setSetting(r)
	case "RegisterBrokerRecord":
		d.registerBroker(r)
	case "UnregisterBrokerRecord":
		d.unregisterBroker(r)
	case "FenceBrokerRecord":
		d.changeBroker(brokerChange{id: r.Field("id").Int, fence: 1})
	case "UnfenceBrokerRecord":
		d.changeBroker(brokerChange{id: r.Field("id").Int, fence: -1})
	case "BrokerRegistrationChangeRecord":
		d.changeBroker(brokerChange{r.Field("brokerId").Int, r.Field("fenced").Int, r.Field("inControlledShutdown").Int == 1, idsOf(r.Field("logDirs"))})
	case "RegisterControllerRecord":
		d.registerController(r)
	case "UnregisterControllerRecord":
		d.unregisterController(r)
	case "FeatureLevelRecord":
		if name := textOf(r, "name"); name != KRaftVersion {
			d.setFeature(name, int16(r.Field("featureLevel").Int))
		}
	case "ProducerIdsRecord":
		d.NextProducerID = r.Field("nextProducerId").Int
	case "AccessControlEntryRecord":
		d.addACL(r)
	case "RemoveAccessControlEntryRecord":
		d.removeACL(r)
	case "ClientQuotaRecord":
		d.setQuota(r)
	case "UserScramCredentialRecord":
		d.setCredential(r, false)
	case "RemoveUserScramCredentialRecord":
		d.setCredential(r, true)
	}
}

func (d *delta) setSetting(r *schema.Value) {
	owner, name := Resource{ResourceType(r.Field("resourceType").Int), textOf(r, "resourceName")}, textOf(r, "name")
	subject := Subject{Kind: SubjectKind(owner.Type.String()), Name: owner.Name}
	from, to := d.missingValue(), None()
	if owner.Type == TopicResource {
		subject.Topic = owner.Name
		if t := d.topics[owner.Name]; t != nil {
			subject.TopicID, owner = t.ID, t.Resource()
			if d.nextSnapshot != nil {
				// The topic was created within these records, so all its settings were seen.
				from = None()
			}
		}
	}
	settings := d.settings[owner]
	i, set := searchSettings(settings, name)
	if set {
		from, settings = settings[i].DisplayValue(), slices.Delete(settings, i, i+1)
	}
	if value := r.Field("value"); value.Kind == schema.String {
		setting := Setting{Name: name, Sensitive: Sensitive(owner.Type, name)}
		if !setting.Sensitive {
			setting.Value = string(value.Bytes)
		}
		settings, to = slices.Insert(settings, i, setting), setting.DisplayValue()
	}
	if d.settings[owner] = settings; len(settings) == 0 {
		delete(d.settings, owner)
	}
	d.noteChange(subject, name, from, to)
}

func (d *delta) hasListener() bool { return d.onChange != nil }

// noteChange calls onChange, unless the two values are known to be equal.
func (d *delta) noteChange(subject Subject, what string, from, to Value) {
	if d.hasListener() && (from != to || to.Kind == HiddenValue) {
		d.onChange(subject, what, from, to)
	}
}

// missingValue is the earlier value of something that the image lacks.
func (d *delta) missingValue() Value {
	if d.missedRecords {
		return Unknown()
	}
	return None()
}

func textOf(r *schema.Value, field string) string { return string(r.Field(field).Bytes) }

// IDStrings gives the String of each id.
func IDStrings(ids []kafka.UUID) []string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = id.String()
	}
	return texts
}

func idOf(v *schema.Value) (id kafka.UUID) {
	copy(id[:], v.Bytes)
	return id
}

func idsOf(v *schema.Value) []kafka.UUID {
	if len(v.Items) == 0 {
		return nil
	}
	ids := make([]kafka.UUID, len(v.Items))
	for i := range ids {
		ids[i] = idOf(&v.Items[i])
	}
	return ids
}
