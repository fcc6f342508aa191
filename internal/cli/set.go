package cli

import (
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"sluice/internal/manage"
	"sluice/internal/profile/edit"
	"sluice/internal/protocol/jsonrpc"
	"sluice/internal/textedit"
)

const anyNumber = math.MaxInt

func newShow() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:   "show UPSTREAM",
		Short: "Show a server's settings as they take effect",
		Long: `Show a server's fields with the defaults applied, and the agents that have it. The
values in env, in headers and in a URL's query are masked, as is any argument that
looks like a credential.`,
		Example:           "  sluice show github --json",
		Args:              takes(1, 1),
		ValidArgsFunction: completeUpstream,
		RunE: func(cmd *cobra.Command, args []string) error {
			var shown *manage.Shown
			if _, _, err := planChange(cmd, func(plan *manage.Plan) (err error) {
				shown, err = manage.Show(plan, args[0])
				return err
			}); err != nil {
				return err
			}
			data, err := json.Marshal(shown, json.Deterministic(true))
			if err != nil {
				return err
			}
			fields, err := textedit.Parse(textedit.JSON, data)
			if err != nil {
				return err
			}
			var rows [][]string
			for _, m := range fields.Root.Members {
				if m.Name == "rules" {
					rows = append(rows, ruleRows(shown.Rules)...)
					continue
				}
				text := m.Value.Text
				if m.Value.Kind >= textedit.Array {
					text = string(jsonrpc.Split(data).Get(m.Name))
				}
				rows = append(rows, []string{m.Name, text})
			}
			return printResult(cmd, shown, table(rows))
		},
	})
}

// ruleRows gives each rule a row of its own, named by its number.
func ruleRows(rules []manage.ShownRule) (rows [][]string) {
	for _, rule := range rules {
		name := "rule " + strconv.Itoa(rule.Number)
		rule.Number = 0
		text, _ := json.Marshal(rule, json.Deterministic(true)) // it has been marshalled once already
		rows = append(rows, []string{name, string(text)})
	}
	return rows
}

func newSet() *cobra.Command {
	return withDryRun(&cobra.Command{
		Use:   "set UPSTREAM FIELD=VALUE...",
		Short: "Change or unset a server's fields",
		Long: `Change a server's fields in the profile. FIELD= unsets one, so that it takes its
default. A list is a,b or ["a", "b"], and env.NAME is one variable. Nothing is
written unless the result is valid, and a running broker takes it up at once.

A credential in url, headers.NAME or oauth.client_secret goes to the secret store.`,
		Example: `  sluice set github read_only=true deny_tools=merge_pull_request
  sluice set github env.LOG_LEVEL=debug call_timeout_seconds=`,
		Args:              takes(2, anyNumber),
		ValidArgsFunction: completeField,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runChange(cmd, func(plan *manage.Plan) error {
				var settings []edit.Setting
				for _, text := range args[1:] {
					s, err := edit.ParseSetting(plan.Source, text)
					if err == nil && s.Value != nil {
						s.Value.Text, err = absolute(strings.Join(s.Path, "."), s.Value.Text)
					}
					if err != nil {
						return err
					}
					settings = append(settings, s)
				}
				return plan.Set(args[0], settings)
			})
		},
	})
}

func newDisable() *cobra.Command {
	return newSwitch(false, "disable", "Switch a server off, in every agent", `Stop a server, and keep it from starting. Its agents still connect, see no tools,
and are told when "sluice enable" brings it back. Calls in flight finish.`)
}

func newEnable() *cobra.Command { return newSwitch(true, "enable", "Switch it on again", "") }

func newSwitch(on bool, name, short, long string) *cobra.Command {
	return withDryRun(&cobra.Command{
		Use:               name + " UPSTREAM",
		Short:             short,
		Long:              long,
		Example:           "  sluice " + name + " github",
		Args:              takes(1, 1),
		ValidArgsFunction: completeUpstream,
		RunE: func(cmd *cobra.Command, args []string) error {
			return runChange(cmd, func(plan *manage.Plan) error { return plan.Enable(args[0], on) })
		},
	})
}
