package finding

import (
	"fmt"
	"strings"
)

// FirstOf lists names in a message, and counts those beyond the first few.
func FirstOf(names []string, few int) string {
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
