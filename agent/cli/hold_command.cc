// spillway hold
#include <absl/time/clock.h>

#include <csignal>
#include <cstdlib>
#include <fstream>

#include "agent/cli/command.h"

namespace spillway::cli {
namespace {

class Hold final : public Action {
 public:
  void Bind(Arguments& arguments) override {
    arguments.Option("FILE", &path_, "Where the downward API shows the label spillway.dev/mode");
    arguments.Required();
  }

  int Run() override {
    // The first process of a container ignores a signal that it has no handler for.
    std::signal(SIGTERM, [](int signal) { std::_Exit(128 + signal); });
    for (;; absl::SleepFor(absl::Milliseconds(200))) {
      std::ifstream file(path_);
      if (!file) return Finish(absl::NotFoundError("cannot read " + path_));
      std::string mode;
      file.width(64);
      if (file >> mode && mode == "active") return 0;
    }
  }

 private:
  std::string path_;
};

const Command<Hold> kCommand("hold", "Wait until a warm standby is promoted (its init container)",
                             "spillway hold /spillway-hold/mode");

}  // namespace
}  // namespace spillway::cli
