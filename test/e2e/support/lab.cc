#include "test/e2e/support/lab.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "agent/kube/json.h"
#include "sdk/file.h"
#include "sdk/status_macros.h"
#include "test/e2e/support/cluster.h"

namespace spillway::e2e {
namespace {

constexpr char kScript[] = "test/lab/lab.sh";
// Set inside the lab, to a folder with two FIFOs. One node cannot see into another, so the program
// inside sends its lab.sh commands through them to the one outside.
constexpr char kRelay[] = "SPILLWAY_TEST_RELAY";

std::string Env(const char* name) { return getenv(name) ? getenv(name) : ""; }

int Unavailable(const std::string& why) {
  const bool ci = Env("CI") == "true";
  std::cout << (ci ? "failed: " : "skipped: ") << why << std::endl;
  return ci ? 1 : 77;
}

// Unlike test::Process, the child shares our output.
int RunAttached(const std::vector<std::string>& argv) {
  std::vector<char*> pointers;
  for (const std::string& argument : argv) pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  const pid_t pid = fork();
  if (pid == 0) {
    execvp(pointers[0], pointers.data());
    _exit(127);
  }
  int status = 0;
  return waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

void ServeRelay(const std::string& dir) {
  std::fstream requests(dir + "/requests");
  std::fstream replies(dir + "/replies");
  for (std::string line; std::getline(requests, line) && !line.empty();) {
    const test::Outcome outcome = test::RunProgram(kube::ParseJson(line));
    replies << kube::Dump({{"code", outcome.code}, {"output", outcome.output}}) << std::endl;
  }
}

int RunInside(int argc, char** argv) {
  const test::TempDir dir;
  mkfifo((dir / "requests").c_str(), 0600);
  mkfifo((dir / "replies").c_str(), 0600);
  setenv(kRelay, dir.path().c_str(), 1);
  std::vector<std::string> command = {kScript, "exec",
                                      std::filesystem::read_symlink("/proc/self/exe")};
  command.insert(command.end(), argv + 1, argv + argc);
  const std::jthread relay(ServeRelay, dir.path());
  const int code = RunAttached(command);
  std::ofstream(dir / "requests") << std::endl;
  return code;
}

// Starts an orphan that takes the lab down when the returned descriptor closes, so that even
// SIGKILL leaves no lab behind.
Fd StartWatchdog() {
  int ends[2] = {};
  if (pipe2(ends, O_CLOEXEC) != 0) std::abort();
  const Fd read_end(dup(ends[0]));
  close(ends[0]);
  test::RunProgram({"setsid", "--fork", "bash", "-c", R"(read -ru "$0"; "$1" down)",
                    absl::StrCat(read_end.get()), kScript});
  return Fd(ends[1]);
}

int RunInNewLab(int argc, char** argv, const LabOptions& options) {
  if (const test::Outcome check = test::RunProgram({kScript, "check"}); check.code != 0) {
    return Unavailable(check.output + "Set SPILLWAY_TEST_KUBECONFIG to use a disposable cluster.");
  }
  const test::TempDir dir;
  setenv("LAB_STATE", (dir / "lab").c_str(), 1);
  setenv("LAB_NODE", "1", 1);
  setenv("LAB_EVICTION_HARD", "1Mi", 1);
  for (const auto& [name, value] : options.settings) setenv(name.c_str(), value.c_str(), 1);
  const Fd watchdog = StartWatchdog();
  const absl::Cleanup down = [] { RunAttached({kScript, "down"}); };
  for (int node = 1; node <= options.nodes; ++node) {
    if (RunAttached({kScript, node == 1 ? "up" : "add-node"}) != 0) {
      RunAttached({"sh", "-c", R"(tail -n 15 "$LAB_STATE"/node*/log/*)"});
      return 1;
    }
  }
  return RunInside(argc, argv);
}

absl::Status LoadBuiltinImages() {
  const test::TempDir dir;
  const test::Outcome packed =
      test::RunProgram({"env", "LAB_STATE=" + dir.path(), kScript, "pack"});
  if (packed.code != 0) return absl::UnknownError(packed.output);
  for (const auto& archive : std::filesystem::directory_iterator(dir / "images")) {
    SPILLWAY_RETURN_IF_ERROR(LoadImage(archive.path()));
  }
  return absl::OkStatus();
}

class DumpOnFailure : public ::testing::EmptyTestEventListener {
  // At the first failure, before a fixture clears away the evidence.
  void OnTestPartResult(const ::testing::TestPartResult& result) override {
    if (result.failed() && !std::exchange(dumped_, true)) DumpCluster();
  }
  void OnTestStart(const ::testing::TestInfo&) override { dumped_ = false; }

  bool dumped_ = false;
};

}  // namespace

bool InLab() { return !Env(kRelay).empty(); }

int RunWithCluster(int argc, char** argv, const LabOptions& options,
                   const std::function<int()>& body) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  if (InLab()) return body();
  if (const std::string kubeconfig = Env("SPILLWAY_TEST_KUBECONFIG"); !kubeconfig.empty()) {
    setenv("KUBECONFIG", kubeconfig.c_str(), 1);
    const absl::Status loaded = LoadBuiltinImages();
    return loaded.ok() ? body() : Unavailable(std::string(loaded.message()));
  }
  if (const std::string state = Env("SPILLWAY_TEST_LAB"); !state.empty()) {
    setenv("LAB_STATE", state.c_str(), 1);
    return RunInside(argc, argv);
  }
  return RunInNewLab(argc, argv, options);
}

int TestMain(int argc, char** argv, const LabOptions& options) {
  // GoogleTest removes its flags, and the program inside needs them.
  std::vector<char*> original(argv, argv + argc);
  ::testing::InitGoogleMock(&argc, argv);
  if (GTEST_FLAG_GET(list_tests)) return RUN_ALL_TESTS();
  return RunWithCluster(static_cast<int>(original.size()), original.data(), options, [] {
    ::testing::UnitTest::GetInstance()->listeners().Append(new DumpOnFailure);
    return RUN_ALL_TESTS();
  });
}

test::Outcome Lab(const std::vector<std::string>& arguments, const Environment& settings) {
  if (!InLab()) return {1, "this needs the lab; see SPILLWAY_REQUIRE_LAB"};
  std::vector<std::string> argv = {"env"};
  for (const auto& [name, value] : settings) argv.push_back(name + "=" + value);
  argv.push_back(kScript);
  argv.insert(argv.end(), arguments.begin(), arguments.end());

  static absl::Mutex mutex(absl::kConstInit);
  const absl::MutexLock lock(&mutex);
  std::ofstream(Env(kRelay) + "/requests") << kube::Dump(argv) << std::endl;
  std::ifstream replies(Env(kRelay) + "/replies");
  std::string line;
  std::getline(replies, line);
  const kube::Json reply = kube::ParseJson(line);
  return {static_cast<int>(kube::Integer(reply, "code", 1)), kube::Text(reply, "output")};
}

test::Outcome OnNode(const std::string& node, std::vector<std::string> argv) {
  argv.insert(argv.begin(), "exec");
  return Lab(argv, {{"LAB_NODE", std::string(absl::StripPrefix(node, "node"))}});
}

absl::Status LoadImage(const std::string& archive) {
  const std::string loader = Env("SPILLWAY_TEST_LOAD_IMAGE");
  if (!InLab() && loader.empty()) {
    return absl::FailedPreconditionError(
        "set SPILLWAY_TEST_LOAD_IMAGE to the cluster's command for loading an image archive, such "
        "as 'kind load image-archive'");
  }
  const test::Outcome outcome = InLab()
                                    ? Lab({"import", archive})
                                    : test::RunProgram({"sh", "-c", loader + " \"$0\"", archive});
  return outcome.code == 0 ? absl::OkStatus() : absl::UnknownError(outcome.output);
}

}  // namespace spillway::e2e
