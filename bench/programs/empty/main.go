// Command empty does nothing. Its run time is the least that a Go command can cost.
package main

func main() {}
