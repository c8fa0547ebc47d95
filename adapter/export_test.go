package adapter

// Resolved returns the settings with their defaults filled in.
func (a *Adapter) Resolved() Config { return a.config }
