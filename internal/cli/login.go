package cli

import "github.com/spf13/cobra"

func loginCommands() []*cobra.Command { return nil }
