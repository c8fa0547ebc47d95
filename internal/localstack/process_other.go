//go:build !linux

package localstack

import "syscall"

// tieToParent leaves the child in our process group: with no parent-death
// signal, Ctrl-C and a closed terminal must reach it directly.
func tieToParent(*syscall.SysProcAttr, syscall.Signal) {}
