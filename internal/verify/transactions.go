package verify

import (
	"slices"

	"kseg/internal/replay/txn"
)

// KeptTransactions is how many of a partition's ended transactions a Report has. A truncation can affect only these
// last ones.
const KeptTransactions = 16

func (r *Report) keepTransaction(ended *txn.Transaction) {
	if ended == nil {
		return
	}
	if len(r.LastTransactions) == KeptTransactions {
		r.LastTransactions = slices.Delete(r.LastTransactions, 0, 1)
	}
	r.LastTransactions = append(r.LastTransactions, ended)
}
