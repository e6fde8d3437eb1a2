package config

import "runtime/debug"

// Version is this binary's: a release's tag, or else the commit that it was built from.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
