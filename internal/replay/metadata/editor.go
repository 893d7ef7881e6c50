package metadata

import (
	"slices"

	"kseg/decode/schema"
)

// editor applies decoded records to an image, as Kafka's MetadataDelta does.
type editor struct {
	*Image
	// later is set while replaying records from before the oldest snapshot, and is
	// that snapshot. The image then holds only what those records tell.
	later *Image
	// unsure says that what the image lacks may have been set all the same.
	unsure bool
	// changed, if set, is told of each change.
	changed func(subject Subject, what string, from, to Value)
	// contradiction is why the last record cannot follow those before it, if it cannot.
	contradiction string
}

func (e *editor) apply(message *schema.Message) {
	e.contradiction = ""
	switch r := &message.Data; message.Type {
	case "TopicRecord":
		e.addTopic(r)
	case "RemoveTopicRecord":
		e.removeTopic(r)
	case "PartitionRecord":
		e.addPartition(r)
	case "PartitionChangeRecord":
		e.changePartition(r)
	case "ClearElrRecord":
		e.clearELR(r)
	case "ConfigRecord":
		e.setSetting(r)
	case "RegisterBrokerRecord":
		e.registerBroker(r)
	case "UnregisterBrokerRecord":
		e.unregisterBroker(r)
	case "FenceBrokerRecord":
		e.changeBroker(brokerChange{id: r.Field("id").Int, fence: 1})
	case "UnfenceBrokerRecord":
		e.changeBroker(brokerChange{id: r.Field("id").Int, fence: -1})
	case "BrokerRegistrationChangeRecord":
		e.changeBroker(brokerChange{r.Field("brokerId").Int, r.Field("fenced").Int, r.Field("inControlledShutdown").Int == 1, idsOf(r.Field("logDirs"))})
	case "RegisterControllerRecord":
		e.registerController(r)
	case "UnregisterControllerRecord":
		e.unregisterController(r)
	case "FeatureLevelRecord":
		if name := textOf(r, "name"); name != kraftVersion {
			e.setFeature(name, int16(r.Field("featureLevel").Int))
		}
	case "AccessControlEntryRecord":
		e.addACL(r)
	case "RemoveAccessControlEntryRecord":
		e.removeACL(r)
	case "ClientQuotaRecord":
		e.setQuota(r)
	case "UserScramCredentialRecord":
		e.setCredential(r, false)
	case "RemoveUserScramCredentialRecord":
		e.setCredential(r, true)
	}
}

func (e *editor) setSetting(r *schema.Value) {
	owner, name := Resource{ResourceType(r.Field("resourceType").Int), textOf(r, "resourceName")}, textOf(r, "name")
	subject := Subject{Kind: SubjectKind(owner.Type.String()), Name: owner.Name}
	from, to := e.unset(), None()
	if owner.Type == TopicResource {
		subject.Topic = owner.Name
		if t := e.topics[owner.Name]; t != nil {
			subject.TopicID, owner = t.ID, t.Resource()
			if e.later != nil {
				// The topic was made within these records, so all its settings were seen.
				from = None()
			}
		}
	}
	settings := e.settings[owner]
	i, set := placeOf(settings, name)
	if set {
		from, settings = settings[i].Shown(), slices.Delete(settings, i, i+1)
	}
	if value := r.Field("value"); value.Kind == schema.String {
		setting := Setting{Name: name, Sensitive: Sensitive(owner.Type, name)}
		if !setting.Sensitive {
			setting.Value = string(value.Bytes)
		}
		settings, to = slices.Insert(settings, i, setting), setting.Shown()
	}
	if e.settings[owner] = settings; len(settings) == 0 {
		delete(e.settings, owner)
	}
	e.note(subject, name, from, to)
}

func (e *editor) watched() bool { return e.changed != nil }

// note passes on a change, unless it is known to change nothing.
func (e *editor) note(subject Subject, what string, from, to Value) {
	if e.watched() && (from != to || to.Kind == HiddenValue) {
		e.changed(subject, what, from, to)
	}
}

// unset is the earlier value of something that the image lacks.
func (e *editor) unset() Value {
	if e.unsure {
		return Unknown()
	}
	return None()
}

func (e *editor) contradict(reason string) { e.contradiction = reason }

func textOf(r *schema.Value, field string) string { return string(r.Field(field).Bytes) }
