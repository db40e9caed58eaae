// Package e2e tests the real binary, with a scratch home, a clean environment and
// a model server on loopback.
package e2e
