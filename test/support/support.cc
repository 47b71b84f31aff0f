#include "test/support/support.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "sdk/file.h"
#include "sdk/loop.h"

namespace spillway::test {
namespace {

int ExitCode(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "spillway.XXXXXX") {
  if (!mkdtemp(path_.data())) std::abort();
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::Write(const std::string& name, const std::string& text) const {
  const std::filesystem::path path = *this / name;
  const std::string hidden = path.parent_path() / ".writing";
  EXPECT_OK(MakeDirectories(path.parent_path()));
  const Fd created(open(hidden.c_str(), O_CREAT | O_CLOEXEC, 0644));
  EXPECT_OK(WriteExistingFile(hidden, text));
  std::filesystem::rename(hidden, path);
  return path;
}

bool Eventually(const std::function<bool()>& condition, absl::Duration limit) {
  const absl::Time deadline = SteadyNow() + limit;
  for (absl::Duration pause = absl::Milliseconds(1); !condition(); pause *= 1.5) {
    if (SteadyNow() > deadline) return false;
    absl::SleepFor(pause = std::min(pause, absl::Milliseconds(100)));
  }
  return true;
}

std::string BuiltProgram(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

Process::Process(const std::vector<std::string>& argv) {
  std::vector<char*> pointers;
  for (const std::string& argument : argv) pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  const Fd log(open((dir_ / "log").c_str(), O_CREAT | O_WRONLY | O_APPEND | O_CLOEXEC, 0600));
  const Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  pid_ = fork();
  if (pid_ < 0) std::abort();
  if (pid_ > 0) return;
  dup2(nothing.get(), 0);
  dup2(log.get(), 1);
  dup2(log.get(), 2);
  execvp(pointers[0], pointers.data());
  _exit(127);
}

Process::~Process() {
  Signal(SIGKILL);
  Wait();
}

bool Process::Running() {
  int status = 0;
  if (code_ < 0 && waitpid(pid_, &status, WNOHANG) == pid_) code_ = ExitCode(status);
  return code_ < 0;
}

void Process::Signal(int signal) {
  if (Running()) kill(pid_, signal);
}

int Process::Wait() {
  int status = 0;
  if (code_ < 0 && waitpid(pid_, &status, 0) == pid_) code_ = ExitCode(status);
  return code_;
}

std::string Process::Output() const { return ReadFile(dir_ / "log", 256 << 20).value_or(""); }

Outcome RunProgram(const std::vector<std::string>& argv) {
  Process process(argv);
  const int code = process.Wait();
  return {code, process.Output()};
}

}  // namespace spillway::test
