package cli

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sluice/internal/auth"
	"sluice/internal/client"
	"sluice/internal/control"
	"sluice/internal/secret"
	"sluice/internal/text/termtext"
)

func newStatus() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:     "status",
		Short:   "Say whether the broker is running, and where",
		Long:    "Say whether the broker is running, and where. The exit code is 0 either way,\nand 1 if it is there but does not answer.",
		Example: "  sluice status\n  sluice status --json | jq -r .endpoint",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := askStatus(cmd, &control.Request{Op: control.OpStatus}, client.Options{})
			switch {
			case errors.Is(err, client.ErrNotRunning):
				return printStopped(cmd, err)
			case err != nil:
				return err
			case wantsJSON(cmd):
				return printJSON(cmd, status)
			}
			return printStatus(cmd, status)
		},
	})
}

func askStatus(cmd *cobra.Command, req *control.Request, o client.Options) (*control.Status, error) {
	resp, err := send(cmd, req, o)
	if err != nil {
		return nil, err
	}
	if resp.Status == nil {
		return nil, errors.New("the daemon's answer holds no status; run `sluice daemon restart`")
	}
	return resp.Status, nil
}

func printStatus(cmd *cobra.Command, s *control.Status) error {
	lines := []string{
		"state=" + s.State,
		"profile=" + s.Profile,
		"pid=" + strconv.Itoa(s.PID),
		"host=" + s.Host,
		"port=" + strconv.Itoa(s.Port),
		"endpoint=" + s.Endpoint,
		"config_path=" + s.ConfigPath,
		"runtime_report_path=" + s.ReportPath,
		"runtime_log_file=" + s.LogFile,
		"version=" + s.Version,
		"instance_id=" + s.InstanceID,
		"started_at=" + s.StartedAt,
		"transports=" + strings.Join(s.Transports, ","),
		"socket=" + s.Socket,
		"state_dir=" + s.StateDir,
		"bridges=" + strings.Join(s.Bridges, ","),
		"sessions=" + strconv.Itoa(s.Sessions),
		"workers=" + strconv.Itoa(s.Workers),
	}
	return printLines(cmd, withProblems(lines, s.Problems))
}

func withProblems(lines, problems []string) []string {
	for _, problem := range problems {
		lines = append(lines, "problem="+termtext.Line(problem))
	}
	return lines
}

type stoppedStatus struct {
	State        string `json:"state"`
	Profile      string `json:"profile"`
	ConfigPath   string `json:"config_path"`
	ReportPath   string `json:"runtime_report_path"`
	ReportExists bool   `json:"runtime_report_exists"`
	// Problems names the upstreams that need a login, which is known without a daemon.
	Problems []string `json:"problems,omitempty"`
}

func printStopped(cmd *cobra.Command, cause error) error {
	s := stoppedStatus{State: "stopped"}
	if errors.As(cause, new(*client.NoBridgeError)) {
		warnf(cmd, "%v", cause)
	} else {
		p, state, err := loadState(cmd, sourceOrBridge)
		if err != nil {
			return err
		}
		_, err = os.Stat(state.Report)
		s.Profile, s.ConfigPath, s.ReportPath, s.ReportExists = p.Name, p.Source.Real, state.Report, err == nil
		s.Problems = auth.Open(secret.Open(state.Secrets), p.Source).Problems(p)
	}
	return printResult(cmd, s, withProblems([]string{
		"state=" + s.State,
		"profile=" + s.Profile,
		"config_path=" + s.ConfigPath,
		"runtime_report_path=" + s.ReportPath,
		"runtime_report_exists=" + strconv.FormatBool(s.ReportExists),
	}, s.Problems)...)
}
