// Package test holds the tests of whole fleets. They build the binary, run real
// daemons, and break them.
package test
