package cli

import "github.com/spf13/cobra"

func approveCommands() []*cobra.Command { return nil }
