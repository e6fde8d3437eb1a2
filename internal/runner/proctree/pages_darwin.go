package proctree

// ShedPages does nothing on macOS, where mapped files are not counted as a process's memory.
func ShedPages(...string) {}
