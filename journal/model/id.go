package model

import "github.com/waybill-go/waybill/contract"

// ID is a journal id: the id that a message is journalled under. It is the id that
// the producer gave, unless another integration has that one ([ScopedID]), it is known
// with another payload, or it cannot be stored. A producer's id is a plain string.
type ID string

// ScopedID returns the journal id for a producer's id that another integration has.
func ScopedID(integration, producerID string) ID {
	return ID(contract.ScopedID(integration, producerID))
}

// Strings returns the ids as the API gives them. The result is never nil.
func Strings(ids []ID) []string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = string(id)
	}
	return texts
}
