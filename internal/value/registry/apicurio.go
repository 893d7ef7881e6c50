package registry

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// CheckGlobalID gives a *ConflictError if the registry is Apicurio's, and has another schema under the number of byID
// as a global id. Its imitation of Confluent's API serves content ids, and a frame does not say which kind of id it
// has.
func (c *Client) CheckGlobalID(byID *Schema) error {
	server, _, isApicurio := strings.Cut(c.base.String(), "/apis/ccompat/")
	// JSON text is shown without its schema.
	if !isApicurio || byID.Type == JSON {
		return nil
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// Releases 2 and 3 both serve this.
	path := fmt.Sprintf("apis/registry/v2/ids/globalIds/%d", byID.ID)
	if a, asked := c.answers[path]; asked {
		return a.err
	}
	status, text, err := c.fetch(server+"/"+path, path)
	if err != nil {
		return err
	}
	var a answer
	if status == http.StatusOK && string(text) != byID.Text && json.Valid(text) == (byID.Type == Avro) {
		global := *byID
		global.Text = string(text)
		a.err = &ConflictError{ID: byID.ID, Schemas: []*Schema{byID, &global}, global: true}
	}
	c.answers[path] = a
	return a.err
}
