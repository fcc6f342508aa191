package cli

import "github.com/spf13/cobra"

func pinCommands() []*cobra.Command { return nil }
