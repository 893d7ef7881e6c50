package verify

import (
	"slices"

	"kseg/internal/replay/txn"
)

// MaxEndedTransactions is how many of a partition's ended transactions a Report has. A truncation can affect only these
// last ones.
const MaxEndedTransactions = 16

func (r *Report) keepEndedTransaction(ended *txn.Transaction) {
	if ended == nil {
		return
	}
	if len(r.LastTransactions) == MaxEndedTransactions {
		r.LastTransactions = slices.Delete(r.LastTransactions, 0, 1)
	}
	r.LastTransactions = append(r.LastTransactions, ended)
}
