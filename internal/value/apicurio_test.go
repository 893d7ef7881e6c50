package value

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"kseg/format"
)

func TestAGlobalIDIsNotTakenForAContentID(t *testing.T) {
	t.Parallel()
	record := func(field, kind string) string {
		return `{"type":"record","name":"R","fields":[{"name":"` + field + `","type":"` + kind + `"}]}`
	}
	byContentID := record("cents", "long")
	byGlobalID := map[string]string{"1": byContentID, "2": record("grams", "long"), "3": record("name", "string")}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if id, native := strings.CutPrefix(r.URL.Path, "/apis/registry/v2/ids/globalIds/"); native && byGlobalID[id] != "" {
			_, _ = w.Write([]byte(byGlobalID[id]))
		} else if strings.HasPrefix(r.URL.Path, "/apis/ccompat/v7/schemas/ids/") {
			_ = json.NewEncoder(w).Encode(map[string]string{"schema": byContentID})
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	for _, c := range []struct {
		framing      Framing
		frame, wants string
	}{
		{Auto, "\x01\x54", `{"cents":42}`}, {Auto, "\x04\x54", `{"cents":42}`},
		{Auto, "\x02\x54", "fits more than one"}, {Apicurio, "\x02\x54", `{"cents":42}`},
		{Auto, "\x03\x54", `{"cents":42}`}, {Auto, "\x03\x06ann", `{"name":"ann"}`},
	} {
		r := &format.Record{Value: []byte("\x00\x00\x00\x00" + c.frame)}
		if got := decodeWith(t, c.framing, Side{}, "t", r, server.URL+"/apis/ccompat/v7"); !strings.Contains(got, c.wants) {
			t.Errorf("%q with --framing %s gives %s", c.frame, c.framing, got)
		}
	}
}
