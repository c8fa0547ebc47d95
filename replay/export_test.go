package replay

// NewReplayID lets a test leave an audit row as a crashed replica would.
var NewReplayID = newReplayID
