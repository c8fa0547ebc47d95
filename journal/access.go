package journal

// What the audit records besides changes.
const (
	ActionReadPayload ActionKind = "read-payload"
	ActionDenied      ActionKind = "denied"
)
