// Real processes in real cgroups, beneath the caller's own, with a standalone agent over them.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/kube/json.h"
#include "sdk/kernel/reader.h"
#include "test/support/support.h"

namespace spillway::test {

// Builds test/lab/hog.c into `dir`, and returns its path.
std::string BuildHog(const TempDir& dir);

// Since boot, on the whole machine.
int64_t OomKills();

// Runs this program again in a guest with these options of vm.sh, giving it `arguments`, and
// returns its exit code. If there can be no guest it says why and returns 77, or 1 under CI=true.
int RunInGuest(const std::vector<std::string>& options, const std::vector<std::string>& arguments);

// Says why, and returns the exit code of a skip; or under CI=true, of a failure.
int Skip(const std::string& why);

struct PodTraits {
  int priority = 0;
  // Of its controller; empty for none.
  std::string owner_kind;
  std::string owner;
};

class Sandbox {
 public:
  // Why none can be made here, or OK.
  static absl::Status Check();

  // Give no limit only in a guest.
  explicit Sandbox(std::optional<Bytes> limit);
  ~Sandbox();

  // Makes a cgroup, such as "pod" or "pod/container". Returns its path within the hierarchy.
  std::string AddCgroup(const std::string& name);
  // Makes a cgroup and the manifest that names it.
  void AddPod(const std::string& name, Bytes request = {}, const PodTraits& traits = {});
  int64_t OomKillsIn(const std::string& name) const;
  void Limit(const std::string& name, Bytes limit);
  void LimitCpu(const std::string& name, int percent);
  void Confine(const std::string& name, int numa_node);

  Process& Run(const std::string& name, const std::vector<std::string>& argv);
  // Returns once it has touched its memory. SIGUSR1 starts its leak.
  Process& RunHog(const std::string& name, const std::string& hog, int start_mib,
                  int mib_per_second);

  // Replaces the config. `yaml` holds more keys of the `eviction` section.
  void Configure(const std::string& yaml);
  Process& LaunchAgent();
  // The same, but returns once it ranks every pod.
  Process& StartAgent();
  // Runs `spillway ARGUMENTS...` on that agent.
  Outcome Spillway(std::vector<std::string> arguments);
  kube::Json Ask(std::vector<std::string> arguments);
  // "NAME ACTION" for each decision so far.
  std::vector<std::string> Decisions();

  const std::string& root() const { return root_; }
  kernel::Source& source() { return *source_; }
  const TempDir& dir() const { return dir_; }

 private:
  // The cgroup's folder in each hierarchy that it is made in.
  std::vector<std::string> Folders(const std::string& name) const;

  const std::unique_ptr<kernel::Source> source_;
  TempDir dir_;
  std::string root_;
  std::vector<std::string> mounts_;
  std::vector<std::string> made_;
  size_t pods_ = 0;
  std::vector<std::unique_ptr<Process>> processes_;
};

}  // namespace spillway::test
