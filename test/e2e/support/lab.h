// Gives a test program or a benchmark a cluster of its own.
//
//   int main(int argc, char** argv) { return spillway::e2e::TestMain(argc, argv, {.nodes = 2}); }
//
// It brings up a lab (test/lab/README.md), runs the program again inside node1, and takes the lab
// down however the program ends. So the program sees node1's network, processes and cgroups, and
// $KUBECONFIG is set.
//
// | Variable | Effect |
// |---|---|
// | SPILLWAY_TEST_KUBECONFIG | use this disposable cluster instead; tests change it freely |
// | SPILLWAY_TEST_LOAD_IMAGE | its command to load an archive, such as "kind load image-archive" |
// | SPILLWAY_TEST_LAB | use the lab already up in this LAB_STATE, and leave it up |
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "test/support/support.h"

// For a test that needs a node's insides, or the pods' network.
#define SPILLWAY_REQUIRE_LAB() \
  if (!::spillway::e2e::InLab()) GTEST_SKIP() << "needs the lab's own nodes, not another cluster"

namespace spillway::e2e {

using Environment = std::map<std::string, std::string>;

struct LabOptions {
  int nodes = 1;
  // LAB_* settings of lab.sh. Unless set here, kubelet's own threshold is out of the way, at 1Mi.
  Environment settings;
};

// Returns the exit code of `body`. If no cluster can be had it says why and returns 77, which ctest
// reads as a skip; or 1 under CI=true.
int RunWithCluster(int argc, char** argv, const LabOptions& options,
                   const std::function<int()>& body);

// The same, running GoogleTest. A test that fails is followed by DumpCluster.
int TestMain(int argc, char** argv, const LabOptions& options = {});

bool InLab();

// Runs lab.sh from outside the nodes: Lab({"restart-kubelet"}, {{"LAB_MEMCG_NOTIFY", "true"}}).
test::Outcome Lab(const std::vector<std::string>& arguments, const Environment& settings = {});

// Runs a command to its end on "node1", "node2"...
test::Outcome OnNode(const std::string& node, std::vector<std::string> argv);

// Makes an image archive available on every node.
absl::Status LoadImage(const std::string& archive);

}  // namespace spillway::e2e
