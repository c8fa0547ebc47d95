// Package sqlbuild has what the journal's packages share to write SQL: the builder
// of bulk statements, scan targets, and the fragments that several of them use.
package sqlbuild
