// Package chart tests charts/waybill and compose.yaml. Its tests have the build tag chart, and
// `make test-chart` runs them.
//
// Releases go to a real etcd, API server and controller manager on loopback. In place of a kubelet
// and a container engine, the tests run each pod's arguments and environment with the real binary.
package chart
