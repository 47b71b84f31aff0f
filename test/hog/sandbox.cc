#include "test/hog/sandbox.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "sdk/file.h"
#include "sdk/status_macros.h"

namespace spillway::test {
namespace {

// Without the trailing slash of the root.
std::string OwnCgroup(bool v2) {
  const std::string text = ReadFile("/proc/self/cgroup").value_or("");
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() == 3 && parts[1] == (v2 ? "" : "memory"))
      return parts[2] == "/" ? "" : parts[2];
  }
  return "";
}

void Set(const std::string& path, const std::string& value) {
  EXPECT_OK(WriteExistingFile(path, value));
}

}  // namespace

std::string BuildHog(const TempDir& dir) {
  const Outcome built = RunProgram({"cc", "-static", "-O2", "-o", dir / "hog", "test/lab/hog.c"});
  EXPECT_EQ(built.code, 0) << built.output;
  return dir / "hog";
}

int64_t OomKills() { return kernel::Reader(*kernel::OpenLive().value()).ReadActivity()->oom_kills; }

int Skip(const std::string& why) {
  std::printf("skipped: %s\n", why.c_str());
  const char* ci = std::getenv("CI");
  return ci && std::string(ci) == "true" ? 1 : 77;
}

int RunInGuest(const std::vector<std::string>& options, const std::vector<std::string>& arguments) {
  if (RunProgram({"sh", "-c", "command -v qemu-system-x86_64 && [ $(uname -m) = x86_64 ]"}).code !=
      0) {
    return Skip("the guest needs qemu-system-x86 on an x86-64 machine");
  }
  std::vector<std::string> argv = {"test/lab/vm.sh"};
  argv.insert(argv.end(), options.begin(), options.end());
  argv.insert(argv.end(), {"--", std::filesystem::read_symlink("/proc/self/exe")});
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  const Outcome outcome = RunProgram(argv);
  std::fputs(outcome.output.c_str(), stdout);
  std::fflush(stdout);
  return outcome.code;
}

absl::Status Sandbox::Check() {
  SPILLWAY_ASSIGN_OR_RETURN(const auto source, kernel::OpenLive());
  const std::string own = source->mounts().memory + OwnCgroup(source->mounts().v2);
  if (access(own.c_str(), W_OK) != 0)
    return absl::PermissionDeniedError("needs root, to make a cgroup");
  if (source->mounts().v2 &&
      !absl::StrContains(ReadFile(own + "/cgroup.subtree_control").value_or(""), "memory")) {
    return absl::FailedPreconditionError(
        "this process's v2 cgroup hands no memory controller down");
  }
  return absl::OkStatus();
}

Sandbox::Sandbox(std::optional<Bytes> limit) : source_(kernel::OpenLive().value()) {
  static std::atomic<int> made_so_far = 0;
  const kernel::Mounts& mounts = source_->mounts();
  root_ = absl::StrCat(OwnCgroup(mounts.v2), "/spillway-test-", getpid(), "-", made_so_far++);
  mounts_ = {mounts.memory};
  if (!limit && !mounts.v2) mounts_.insert(mounts_.end(), {mounts.cpuset, mounts.cpu});
  AddCgroup("");
  if (limit) Limit("", *limit);
  Configure("");
}

Sandbox::~Sandbox() {
  if (testing::Test::HasFailure()) {
    for (const auto& process : processes_)
      std::fputs(process->Output().substr(0, 8000).c_str(), stdout);
  }
  processes_.clear();
  for (; !made_.empty(); made_.pop_back()) {
    EXPECT_TRUE(Eventually([&] { return rmdir(made_.back().c_str()) == 0; })) << made_.back();
  }
}

std::vector<std::string> Sandbox::Folders(const std::string& name) const {
  std::vector<std::string> folders;
  for (const std::string& mount : mounts_) folders.push_back(absl::StrCat(mount, root_, "/", name));
  return folders;
}

std::string Sandbox::AddCgroup(const std::string& name) {
  for (const std::string& folder : Folders(name)) {
    EXPECT_EQ(mkdir(folder.c_str(), 0755), 0) << folder;
    made_.push_back(folder);
    if (source_->mounts().v2 && !name.empty()) {
      for (const char* controller : {"+memory", "+cpuset", "+cpu"}) {
        WriteExistingFile(folder + "/../cgroup.subtree_control", controller).IgnoreError();
      }
    } else if (!source_->mounts().v2 && folder.starts_with(source_->mounts().cpuset + "/")) {
      // A new v1 cpuset is empty, and accepts no process.
      for (const char* file : {"/cpuset.cpus", "/cpuset.mems"})
        Set(folder + file, *ReadFile(folder + "/.." + file));
    }
  }
  return absl::StrCat(root_, "/", name);
}

void Sandbox::AddPod(const std::string& name, Bytes request, const PodTraits& traits) {
  ++pods_;
  const std::string owner = traits.owner_kind.empty()
                                ? ""
                                : absl::StrCat("{controller: true, kind: ", traits.owner_kind,
                                               ", name: ", traits.owner, "}");
  dir_.Write(
      "pods/" + name + ".yaml",
      absl::StrCat("metadata: {name: ", name, ", ownerReferences: [", owner,
                   "], annotations: {spillway.dev/cgroup: ", AddCgroup(name),
                   "}}\nspec: {priority: ", traits.priority,
                   ", containers: [{resources: {requests: {memory: ", request.count(), "}}}]}\n"));
}

int64_t Sandbox::OomKillsIn(const std::string& name) const {
  const char* file = source_->mounts().v2 ? "/memory.events" : "/memory.oom_control";
  std::optional<int64_t> kills;
  EXPECT_OK(
      kernel::ParseKeyed(ReadFile(Folders(name)[0] + file).value_or(""), {{"oom_kill", &kills}}));
  return kills.value_or(0);
}

void Sandbox::Limit(const std::string& name, Bytes limit) {
  const bool v2 = source_->mounts().v2;
  Set(Folders(name)[0] + (v2 ? "/memory.max" : "/memory.limit_in_bytes"),
      absl::StrCat(limit.count()));
  WriteExistingFile(Folders(name)[0] + (v2 ? "/memory.swap.max" : "/memory.swappiness"), "0")
      .IgnoreError();
}

void Sandbox::LimitCpu(const std::string& name, int percent) {
  Set(absl::StrCat(source_->mounts().cpu, root_, "/", name,
                   source_->mounts().v2 ? "/cpu.max" : "/cpu.cfs_quota_us"),
      absl::StrCat(percent * 1000));
}

void Sandbox::Confine(const std::string& name, int numa_node) {
  Set(absl::StrCat(source_->mounts().cpuset, root_, "/", name, "/cpuset.mems"),
      absl::StrCat(numa_node));
}

Process& Sandbox::Run(const std::string& name, const std::vector<std::string>& argv) {
  std::string script;
  for (const std::string& folder : Folders(name))
    absl::StrAppend(&script, "echo $$ >'", folder, "/cgroup.procs' && ");
  std::vector<std::string> wrapped = {"sh", "-c", script + "exec \"$@\"", "sh"};
  wrapped.insert(wrapped.end(), argv.begin(), argv.end());
  return *processes_.emplace_back(std::make_unique<Process>(wrapped));
}

Process& Sandbox::RunHog(const std::string& name, const std::string& hog, int start_mib,
                         int mib_per_second) {
  Process& process = Run(name, {hog, absl::StrCat(start_mib), absl::StrCat(mib_per_second)});
  EXPECT_TRUE(
      Eventually([&] { return absl::StrContains(process.Output(), "ready"); }, absl::Minutes(2)));
  return process;
}

void Sandbox::Configure(const std::string& yaml) {
  dir_.Write("config.yaml",
             absl::StrCat("eviction: {pluginDirs: [", dir_ / "plugins", "], ", yaml, "}\n"));
}

Process& Sandbox::LaunchAgent() {
  return *processes_.emplace_back(std::make_unique<Process>(
      std::vector<std::string>{BuiltProgram("spillway"), "agent", "--config", dir_ / "config.yaml",
                               "--pods", dir_ / "pods", "--state-dir", dir_ / "state", "--conf-dir",
                               dir_ / "conf.d", "--admin-socket", dir_ / "admin.sock"}));
}

Process& Sandbox::StartAgent() {
  Process& agent = LaunchAgent();
  EXPECT_TRUE(Eventually(
      [&] { return !agent.Running() || kube::Items(Ask({"top"}), "ranking.pods").size() == pods_; },
      absl::Minutes(2)));
  EXPECT_TRUE(agent.Running()) << agent.Output();
  return agent;
}

Outcome Sandbox::Spillway(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"env", "SPILLWAY_ADMIN_SOCKET=" + dir_ / "admin.sock",
                                       BuiltProgram("spillway")});
  return RunProgram(arguments);
}

kube::Json Sandbox::Ask(std::vector<std::string> arguments) {
  arguments.insert(arguments.end(), {"-o", "json"});
  return kube::ParseJson(Spillway(arguments).output);
}

std::vector<std::string> Sandbox::Decisions() {
  std::vector<std::string> decisions;
  const kube::Json history = Ask({"history"});
  EXPECT_TRUE(history.is_object());
  for (const kube::Json& record : kube::Items(history, "records")) {
    if (!record.contains("decision")) continue;
    decisions.push_back(kube::Text(record, "decision.pod.name") + " " +
                        kube::Text(record, "decision.action"));
  }
  return decisions;
}

}  // namespace spillway::test
