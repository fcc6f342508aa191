// Package approval asks a person whether a call may go on.
package approval
