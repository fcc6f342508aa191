// The runtime would otherwise read the control group's CPU quota and keep a
// goroutine to follow it, which costs each `connect` a twentieth of its memory.
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0

// Command sluice is a local broker for MCP servers.
package main

import (
	"fmt"
	"os"

	"sluice/internal/cli"
	"sluice/internal/client"
	"sluice/internal/example"
	"sluice/internal/sys/inherit"
	"sluice/internal/sys/proc"
	"sluice/internal/upstream/stdio/launch"
)

func main() { os.Exit(run()) }

func run() int {
	// The broker's own children have no use for the tree of commands.
	if len(os.Args) > 1 && os.Args[1] == inherit.HelperCommand {
		return inherit.RunHelper(os.Args[2:])
	}
	if len(os.Args) > 1 && launch.IsHelper(os.Args[1:]) {
		return launch.RunHelper(os.Args[1:])
	}
	if len(os.Args) == 2 {
		switch os.Args[1] {
		case "watchdog":
			return proc.RunWatchdog()
		case "example-server":
			if err := example.Serve(os.Stdin, os.Stdout); err != nil {
				fmt.Fprintln(os.Stderr, "sluice:", err)
				return 1
			}
			return 0
		}
	}
	if len(os.Args) > 1 && os.Args[1] == client.DetachCommand {
		return client.RunDetached(os.Args[2:])
	}
	return cli.Main()
}
