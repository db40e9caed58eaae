// Package resident keeps a process's memory to what it is using.
package resident

// Shed unmaps the pages of the program's own file. Starting up touches most of them once, and they
// would count as resident for good. Those that are needed again come back from the system's cache.
func Shed() { shed() }
