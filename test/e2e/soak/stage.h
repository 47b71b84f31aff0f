// Spillway on the lab's two nodes, and a view of the cluster that outlasts the API server.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "agent/kube/informer.h"
#include "test/e2e/soak/api_proxy.h"
#include "test/e2e/support/cluster.h"
#include "test/e2e/support/lab.h"

namespace spillway::soak {

inline constexpr const char* kNodes[] = {"node1", "node2"};
inline constexpr char kPool[] = "soak";
inline constexpr char kStateDir[] = "/var/lib/spillway";

e2e::LabOptions LabSettings();

// The program's one installation.
class Stage {
 public:
  // Installs it at the first call.
  static Stage& Get();

  // `component` is "agent" or "cluster". Null if the node has none.
  PodPtr PodOf(const std::string& component, const std::string& node) const;
  // The holder of the Lease, and its node; empty if there is none.
  std::string Holder() const;
  std::string LeaderNode() const;
  absl::Time LastRenewal() const;
  // Both replicas are ready, and each webhook Service takes a connection from the API server's
  // node.
  bool ReplicasAnswer() const;

  const ApiProxy proxy;
  const kube::Informer<Pod> pods;
  const kube::Informer<kube::Json> nodes;

 private:
  Stage();
  void SpreadReplicas() const;

  const kube::Informer<kube::Json> leases_;
  const kube::Informer<kube::Json> services_;
};

// Ready, with every gate open, and not terminating.
bool IsUp(const PodPtr& pod);
// Runs a shell script on a node, with $0, $1... set, and returns its output, trimmed.
std::string Shell(const std::string& node, const std::string& script,
                  const std::vector<std::string>& arguments = {});

}  // namespace spillway::soak
