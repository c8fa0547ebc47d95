package chaos

// lost reports whether a step's record may have been among the writes that the fault lost.
func (f Fault) lost(record Event) bool {
	return f.LostUntil != 0 && f.Start <= record.At && record.Began <= f.LostUntil
}

// forgottenAt returns when the store last lost every record that it had of a call's turn,
// if that was before the call was asked for. Otherwise it returns zero.
func (c *checker) forgottenAt(m *Message, call Call) (at Instant) {
	due := m.turnOf(call.Step, call.Attempt)
	for _, f := range c.Faults {
		record, recorded := m.firstRecord(due, at)
		if recorded && f.lost(record) && f.LostUntil < call.Asked {
			at = f.LostUntil
		}
	}
	return at
}
