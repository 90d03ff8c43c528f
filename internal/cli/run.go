package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/taintd/taintd/internal/agent"
	"github.com/taintd/taintd/internal/cluster"
	"github.com/taintd/taintd/internal/reboot"
	"github.com/taintd/taintd/internal/version"
	"github.com/taintd/taintd/pkg/health"
	"github.com/taintd/taintd/pkg/metrics"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run", Short: "Run the agent for one node", Args: cobra.NoArgs,
		Example: "  taintd run --node-name worker-3 --config taintd.yaml --dry-run",
	}
	var o agent.Options
	var access cluster.Options
	loadConfig, hostRoot := configFlag(cmd), hostRootFlag(cmd)
	cmd.Flags().StringVar(&o.NodeName, "node-name", "", "name of this node's Node (default $NODE_NAME)")
	cmd.Flags().StringVar(&o.Install, "namespace", "", `namespace of this install and its Leases (default $POD_NAMESPACE, else "taintd")`)
	cmd.Flags().BoolVar(&o.ReadOnly, "dry-run", false, "write nothing, and log what would change")
	listen := cmd.Flags().String("listen", ":9850", "address for /metrics, /status, /healthz and /readyz")
	socket := cmd.Flags().String("rebooter-socket", reboot.DefaultSocket, "where the rebooter listens, if there is one")
	newLogger := logFlags(cmd)
	accessFlags(cmd, &access)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if o.Config, err = loadConfig(); err != nil {
			return err
		}
		if o.ReadOnly {
			o.Config.DryRunAll()
		}
		if o.HostRoot, err = hostRoot(); err != nil {
			return err
		}
		if err := identify(&o); err != nil {
			return usage(err)
		}
		if _, _, err := net.SplitHostPort(*listen); err != nil {
			return usage(fmt.Errorf("--listen: %w; write it like :9850", err))
		}
		if o.Log, err = newLogger(); err != nil {
			return err
		}
		if o.Boot, err = health.BootID(o.HostRoot); err != nil {
			o.Log.Warn("cannot read the host's boot ID, so a reset cannot tell one boot from the next", "error", err.Error())
		}
		o.Metrics = metrics.NewExporter(version.Number)
		access.Namespace, access.Observe = o.Install, o.Metrics.Requested
		client, err := cluster.New(access)
		if err != nil {
			return usage(err)
		}
		defer client.Close()
		o.Cluster, o.ServerDryRun, o.Rebooter = client, client.DryRun(), reboot.Socket(*socket)
		sizeRuntime()
		return serve(cmd.Context(), agent.New(o), *listen)
	}
	return cmd
}

// identify never falls back to the hostname, which may be another Node's name.
func identify(o *agent.Options) (err error) {
	o.NodeName = cmp.Or(o.NodeName, os.Getenv("NODE_NAME"))
	o.Install = cmp.Or(o.Install, os.Getenv("POD_NAMESPACE"), "taintd")
	if o.NodeName == "" {
		return errors.New("the node is not named; pass --node-name or set NODE_NAME")
	}
	if len(content.IsDNS1123Label(o.Install)) > 0 {
		return fmt.Errorf("--namespace: %q is not a namespace's name", o.Install)
	}
	o.NodeName, err = nodeName(o.NodeName)
	return err
}

func serve(ctx context.Context, a *agent.Agent, address string) error {
	// The server's own timeouts end a dead connection, so none needs keep-alives set up.
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	a.Log.Info("starting", "version", version.Number, "node", a.NodeName, "listen", listener.Addr().String(), "dryRun", a.ReadOnly)
	for _, warning := range a.Config.Warnings {
		a.Log.Warn("risky configuration", "warning", warning)
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	server := a.Server()
	server.ErrorLog = slog.NewLogLogger(a.Log.Handler(), slog.LevelDebug)
	served := make(chan error)
	go func() {
		err := server.Serve(listener)
		stop()
		served <- err
	}()
	a.Run(running)
	closeErr := server.Close()
	if err := <-served; ctx.Err() == nil {
		return fmt.Errorf("serving HTTP: %w", err)
	}
	a.Log.Info("stopped; the Node stays as it is")
	return closeErr
}
