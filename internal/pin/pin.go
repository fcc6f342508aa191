// Package pin records what servers have listed, and withholds what differs from it.
package pin
