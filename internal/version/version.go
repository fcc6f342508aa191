// Package version names this release.
package version

// Release is replaced at link time by the release tool.
var Release = "0.1.0"
