package localstack

import "syscall"

func tieToParent(attr *syscall.SysProcAttr, abort syscall.Signal) {
	attr.Pdeathsig = abort
	attr.Setpgid = true
}
