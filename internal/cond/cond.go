// Package cond chooses a value inside an expression. Every argument is evaluated,
// so use an if statement where one is costly or may panic.
package cond

// Pick returns yes if ok, and otherwise no.
func Pick[T any](ok bool, yes, no T) T {
	if ok {
		return yes
	}
	return no
}

// If returns v if ok, and otherwise the zero value.
func If[T any](ok bool, v T) T {
	var zero T
	return Pick(ok, v, zero)
}
