#include "agent/cli/command.h"
#include "agent/cluster/host.h"

namespace spillway::cli {
namespace {

class Cluster final : public Action {
 public:
  void Bind(Arguments& arguments) override {
    arguments.Option("--config", &options_.config_path,
                     "The config file; it is followed for changes");
    arguments.Option("--kubeconfig", &options_.kubeconfig, "Instead of the pod's service account");
    arguments.Option("--namespace", &options_.ns, "Where Spillway is installed");
    arguments.Environment("POD_NAMESPACE");
    arguments.Option("--name", &options_.name, "This replica's name; by default the host name");
    arguments.Environment("POD_NAME");
    arguments.Option("--webhook-address", &options_.webhook_address,
                     "Serves the webhooks, over TLS");
    arguments.Option("--metrics-address", &options_.metrics_address,
                     "Serves /healthz, /readyz and /metrics");
    arguments.AdminSocket(&options_.admin_socket);
  }

  int Run() override { return Finish(cluster::Run(options_)); }

 private:
  cluster::Options options_;
};

const Command<Cluster> kCommand("cluster", "Run a replica of the cluster component",
                                "spillway cluster --config /etc/spillway/config/config.yaml");

}  // namespace
}  // namespace spillway::cli
