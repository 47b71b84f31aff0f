// spillway completion bash
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <map>
#include <memory>
#include <set>

#include "agent/cli/command.h"
#include "agent/cli/output.h"

namespace spillway::cli {
namespace {

// What may follow one command.
struct Words final : Arguments {
  void Flag(const std::string& name, bool*, const std::string&) override { Add(name); }
  void Option(const std::string& name, std::string*, const std::string&) override {
    AddValued(name);
  }
  void Option(const std::string& name, int*, const std::string&) override { AddValued(name); }
  void Option(const std::string& name, std::vector<std::string>*, const std::string&) override {
    AddValued(name);
  }
  void Required() override {}
  void Environment(const std::string&) override {}
  void Output(bool*) override { AddValued("-o,--output"); }
  void AdminSocket(std::string*) override { AddValued("--admin-socket"); }

  void Add(const std::string& names) {
    options.merge(std::set<std::string>(absl::StrSplit(names, ',')));
  }
  void AddValued(const std::string& names) {
    if (names[0] != '-') return;
    Add(names);
    valued.merge(std::set<std::string>(absl::StrSplit(names, ',')));
  }

  std::set<std::string> commands;
  std::set<std::string> options = {"--help"};
  std::set<std::string> valued;
};

constexpr char kFunction[] = R"bash(
_spillway() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local path=spillway commands options valued word words
  _spillway_words "$path"
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ " $commands " == *" $word "* ]]; then path+=" $word" && _spillway_words "$path"; fi
  done
  if [[ " $valued " == *" $previous "* ]]; then
    case $previous in -o | --output) words="table json" ;; *) words= ;; esac
  elif [[ $current == -* ]]; then
    words=$options
  else
    words=$commands
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _spillway spillway
)bash";

class Bash final : public Action {
 public:
  void Bind(Arguments&) override {}

  int Run() override {
    std::map<std::string, Words> tree;
    tree["spillway"].Add("--version");
    for (const CommandInfo& command : RegisteredCommands()) {
      const std::string path = "spillway " + command.path;
      const size_t space = path.rfind(' ');
      tree[path.substr(0, space)].commands.insert(path.substr(space + 1));
      if (command.create) std::unique_ptr<Action>(command.create())->Bind(tree[path]);
    }
    std::string script = "_spillway_words() {\n  case $1 in\n";
    for (const auto& [path, words] : tree) {
      absl::StrAppend(&script, "    '", path, "') commands='", absl::StrJoin(words.commands, " "),
                      "' options='", absl::StrJoin(words.options, " "), "' valued='",
                      absl::StrJoin(words.valued, " "), "' ;;\n");
    }
    Print(absl::StrCat(script, "  esac\n}\n", kFunction));
    return 0;
  }
};

constexpr char kExample[] = "source <(spillway completion bash)";
const CommandGroup kGroup("completion", "Print a shell's completion script", kExample);
const Command<Bash> kBash("completion bash", "Print bash's completion script", kExample);

}  // namespace
}  // namespace spillway::cli
