// Package cli implements the commands, one file for each command or group of related ones.
// The rules for what they print are in output.go, and those for exit codes in exit.go.
package cli

import (
	"os"

	"github.com/spf13/cobra"

	"sluice/internal/version"
)

// Main runs the command line and returns the exit code.
func Main() int {
	root := newRoot()
	// Help and completion scripts must use the name that the user types.
	if name := program(); name == "irigate" || name == "mcpgate" {
		root.Use = name
	}
	// Agents run these two commands very often, so they skip the cost of building the other commands.
	switch optional(os.Args[1:]) {
	case "call":
		root.CompletionOptions.DisableDefaultCmd = true
		root.AddCommand(newCall())
	case "connect":
		root.CompletionOptions.DisableDefaultCmd = true
		root.AddCommand(newConnect())
	default:
		addCommands(root)
	}
	ran := false
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		ran = true
		recoverEdits(cmd)
	}
	cmd, err := root.ExecuteC()
	return reportError(cmd, err, ran)
}

// NewRoot returns the whole tree of commands, for the manual pages.
func NewRoot() *cobra.Command {
	root := newRoot()
	addCommands(root)
	return root
}

func newRoot() *cobra.Command {
	var serving serveFlags
	root := &cobra.Command{
		Use:   "sluice",
		Short: "One local broker for all your agents' MCP servers",
		Long: `Sluice runs your MCP servers on behalf of all your coding agents, and only
while they are in use. With a profile and no command, it serves in the foreground.

Exit codes: 0 success, 1 a tool, server or broker failed, 2 bad profile or
arguments, 3 refused by policy.`,
		Example: `  sluice call example echo text=hello    try it, with no set-up
  sluice migrate                         move your agents' servers here
  sluice add KEY --to all -- COMMAND     give every agent a new server
  sluice search read a file              find a tool
  sluice ps                              see what is running`,
		Version:       version.Release,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			src, err := source(cmd)
			if err != nil {
				return err
			}
			if src.Embedded() && serving == (serveFlags{}) {
				return cmd.Help()
			}
			return serving.run(cmd)
		},
	}
	root.PersistentFlags().String("config", "", "the profile, a YAML or TOML `file`")
	serving.register(root)
	return root
}

func addCommands(root *cobra.Command) {
	cobra.EnableCommandSorting = false // each group is in the order of use
	group(root, "tools", "Use tools:",
		newSearch(),
		newList(),
		newDescribe(),
		newCall(),
		newUpstreams(),
		newTools(),
		newSchema(),
		newResources(),
		newRead(),
		newPrompts(),
		newPrompt(),
		newConnect(),
	)
	group(root, "servers", "Manage servers:",
		newAdd(),
		newInstall(),
		newUninstall(),
		newShow(),
		newSet(),
		newDisable(),
		newEnable(),
		newRename(),
		newRemove(),
		newLogin(),
		newLogout(),
	)
	group(root, "guard", "Guard tools:",
		newApprove(),
		newPin(),
		newUnpin(),
		newDiff(),
	)
	group(root, "broker", "Run the broker:",
		newServe(),
		newDaemon(),
		newStatus(),
		newStop(),
		newReload(),
		newRestart(),
		newService(),
	)
	group(root, "watch", "See what happens:",
		newAgents(),
		newPS(),
		newAudit(),
		newLogs(),
	)
	group(root, "setup", "Set up:",
		newMigrate(),
		newSecret(),
		newDoctor(),
		newQualify(),
		newShare(),
		newSkill(),
		newSkillPath(),
	)
	root.SetCompletionCommandGroupID("setup")
	root.SetHelpCommandGroupID("setup")
	addCompletion(root)
}

func group(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = id
	}
	root.AddCommand(commands...)
}
