// Package style holds a test for a rule of layout that no linter checks: the initialiser of an if or a switch
// declares variables or assigns err, and does nothing else. Any other effect gets a line of its own, where a
// reader who skims the conditions will see it.
package style
