package registry

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
)

// GUID names a schema by its content, in any context.
type GUID [16]byte

func (g GUID) String() string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
}

// hashedFields are the fields of a SCHEMA record that its GUID depends on.
type hashedFields struct {
	Schema
	// MD5 is the GUID, which the registry stores before it encrypts sensitive metadata.
	MD5      string
	Metadata *struct {
		Tags       map[string][]string
		Properties map[string]string
		Sensitive  []string
	}
	RuleSet *struct {
		MigrationRules, DomainRules, EncodingRules []rule
		EnableAt                                   string
	}
}

// rule is a rule of a data contract, in a schema's rule set.
type rule struct {
	Name, Doc, Kind, Mode, Type string
	Tags                        []string
	Params                      map[string]string
	Expr, OnSuccess, OnFailure  string
	Disabled                    bool
}

// guidsOf returns the GUIDs of a SCHEMA record's value: the one that the registry
// computes, and the one that it stored, if any.
func guidsOf(value []byte) []GUID {
	var h hashedFields
	if json.Unmarshal(value, &h) != nil {
		return nil
	}
	guids := []GUID{md5.Sum(h.hashInput())}
	if stored, err := base64.StdEncoding.DecodeString(h.MD5); err == nil && len(stored) == len(GUID{}) {
		guids = append(guids, GUID(stored))
	}
	return guids
}

func (h *hashedFields) hashInput() []byte {
	b := []byte(h.Text)
	for _, r := range h.References {
		b = binary.BigEndian.AppendUint32(append(b, r.Name+r.Subject...), uint32(r.Version))
	}
	if m := h.Metadata; m != nil {
		b = append(b, 1)
		for _, path := range slices.SortedFunc(maps.Keys(m.Tags), compareAsJava) {
			b = append(b, path+joinSet(m.Tags[path])...)
		}
		b = append(b, joinMap(m.Properties)+joinSet(m.Sensitive)...)
	}
	if set := h.RuleSet; set != nil {
		b = append(b, 1)
		for _, r := range slices.Concat(set.MigrationRules, set.DomainRules, set.EncodingRules) {
			b = append(b, r.Name+r.Doc+cmp.Or(r.Kind, "TRANSFORM")+cmp.Or(r.Mode, "WRITEREAD")+r.Type...)
			b = append(b, joinSet(r.Tags)+joinMap(r.Params)+r.Expr+r.OnSuccess+r.OnFailure...)
			if r.Disabled {
				b = append(b, 1)
			}
		}
		b = append(b, set.EnableAt...)
	}
	return b
}

// joinSet concatenates the distinct strings in Java's order.
func joinSet(set []string) string {
	return strings.Join(slices.Compact(slices.SortedFunc(slices.Values(set), compareAsJava)), "")
}

// joinMap concatenates each key and its value, in Java's order of the keys.
func joinMap(m map[string]string) string {
	var joined strings.Builder
	for _, key := range slices.SortedFunc(maps.Keys(m), compareAsJava) {
		joined.WriteString(key + m[key])
	}
	return joined.String()
}

func compareAsJava(a, b string) int {
	return slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b)))
}
