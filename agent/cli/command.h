// Subcommands. Only main.cc includes CLI11, which is slow to compile.
#pragma once

#include <absl/status/status.h>

#include <functional>
#include <string>
#include <vector>

namespace spillway::cli {

// Binds a subcommand's arguments to variables. Names are CLI11's: "-n,--namespace" is an option and
// "POD" a positional argument. A variable's value beforehand is its default.
class Arguments {
 public:
  virtual ~Arguments() = default;

  virtual void Flag(const std::string& name, bool* value, const std::string& help) = 0;
  virtual void Option(const std::string& name, std::string* value, const std::string& help) = 0;
  virtual void Option(const std::string& name, int* value, const std::string& help) = 0;
  virtual void Option(const std::string& name, std::vector<std::string>* values,
                      const std::string& help) = 0;
  // Makes the argument bound last mandatory.
  virtual void Required() = 0;
  // Lets this environment variable stand in for the argument bound last.
  virtual void Environment(const std::string& variable) = 0;
  // -o table|json.
  virtual void Output(bool* json) = 0;
  // --admin-socket, $SPILLWAY_ADMIN_SOCKET, or the default path.
  virtual void AdminSocket(std::string* path) = 0;
};

// One run of a subcommand: its arguments as members, and its work.
class Action {
 public:
  virtual ~Action() = default;
  virtual void Bind(Arguments& arguments) = 0;
  // Returns the exit code. Bad usage is 2.
  virtual int Run() = 0;
};

struct CommandInfo {
  // "status", or "rollout undo" for one beneath another.
  std::string path;
  std::string summary;
  // Lines for the end of --help.
  std::string examples;
  // Null for a command that only groups others.
  std::function<Action*()> create;
};

std::vector<CommandInfo>& RegisteredCommands();

// Declare one at namespace scope: const Command<Status> kCommand("status", "Show...", "...");
template <typename T>
struct Command {
  Command(const char* path, const char* summary, const char* examples) {
    RegisteredCommands().push_back({path, summary, examples, [] { return new T; }});
  }
};

struct CommandGroup {
  CommandGroup(const char* path, const char* summary, const char* examples) {
    RegisteredCommands().push_back({path, summary, examples, nullptr});
  }
};

// Prints an error, line by line and printable, and returns `code`; returns 0 for OK.
int Finish(const absl::Status& status, int code = 1);

}  // namespace spillway::cli
