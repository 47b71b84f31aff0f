// spillway check-config, and spillway config schema|reference.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <nlohmann/json.hpp>

#include "agent/base/text.h"
#include "agent/cli/command.h"
#include "agent/cli/output.h"
#include "agent/config/loader.h"
#include "agent/config/schema.h"
#include "sdk/file.h"

namespace spillway::cli {
namespace {

using nlohmann::json;

std::string ToJson(const config::Loaded& loaded) {
  json result = {{"valid", loaded.problems.empty()}, {"errors", json::array()}};
  for (const config::Problem& problem : loaded.problems) {
    result["errors"].push_back({{"file", problem.file},
                                {"line", problem.line},
                                {"key", problem.key},
                                {"message", problem.message}});
  }
  if (loaded.problems.empty()) {
    result["hash"] = loaded.config.hash();
    result["matchedNodeEntries"] = loaded.matched;
    result["config"] = json::parse(loaded.config.json());
  }
  return result.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

class CheckConfig final : public Action {
 public:
  void Bind(Arguments& arguments) override {
    arguments.Option("FILE", &path_, "The config file, or - for standard input");
    arguments.Required();
    arguments.Flag("--effective", &effective_, "Print the config that results, with every key");
    arguments.Option("--node-name", &node_.name, "Apply the nodes[] entries for this node");
    arguments.Option("-l,--label", &labels_, "The node's labels, as KEY=VALUE[,KEY=VALUE]");
    arguments.Option("--conf-dir", &host_directory_, "Overlay the host files in this directory");
    arguments.Output(&json_);
  }

  int Run() override {
    if (const absl::Status usage = ReadArguments(); !usage.ok()) return Finish(usage, 2);
    const config::Loaded loaded = Load();
    if (json_) {
      Print(ToJson(loaded));
      return loaded.problems.empty() ? 0 : 1;
    }
    if (!loaded.problems.empty()) return Finish(loaded.status());
    if (effective_) {
      Print(loaded.config.json() + "\n");
      return 0;
    }
    std::string line = absl::StrCat(Printable(path_), ": ok, hash ", loaded.config.hash());
    if (!loaded.matched.empty()) {
      absl::StrAppend(&line, ", with nodes[", absl::StrJoin(loaded.matched, "], nodes["), "]");
    }
    Print(line + "\n");
    return 0;
  }

 private:
  absl::Status ReadArguments() {
    if (path_.empty()) return absl::InvalidArgumentError("FILE is empty; name the config file");
    if (!host_directory_.empty() && !IsDirectory(host_directory_)) {
      return absl::InvalidArgumentError("--conf-dir " + host_directory_ + ": not a directory");
    }
    const std::string all = absl::StrJoin(labels_, ",");
    for (const absl::string_view label : absl::StrSplit(all, ',', absl::SkipEmpty())) {
      if (label.find('=') == absl::string_view::npos) {
        return absl::InvalidArgumentError(absl::StrCat("--label ", label, ": write KEY=VALUE"));
      }
      const std::pair<std::string, std::string> pair =
          absl::StrSplit(label, absl::MaxSplits('=', 1));
      node_.labels[pair.first] = pair.second;
    }
    return absl::OkStatus();
  }

  config::Loaded Load() const {
    const std::string path = path_ == "-" ? "/dev/stdin" : path_;
    const absl::StatusOr<config::Sources> sources = config::ReadSources(path, host_directory_);
    if (sources.ok()) return config::Load(*sources, node_);
    const std::pair<std::string, std::string> error =
        absl::StrSplit(sources.status().message(), absl::MaxSplits(": ", 1));
    return {.problems = {{.file = error.first, .message = error.second}}};
  }

  std::string path_;
  std::string host_directory_;
  config::NodeIdentity node_;
  std::vector<std::string> labels_;
  bool effective_ = false;
  bool json_ = false;
};

template <std::string (*kRender)()>
class PrintPage final : public Action {
 public:
  void Bind(Arguments&) override {}
  int Run() override {
    Print(kRender());
    return 0;
  }
};

const Command<CheckConfig> kCheck(
    "check-config", "Check a config file, and show what it means for a node",
    "spillway check-config config.yaml\n"
    "spillway check-config config.yaml --effective --node-name node7 --label pool=batch");
const CommandGroup kConfig("config", "Describe the config file's keys",
                           "spillway config reference\nspillway config schema");
const Command<PrintPage<config::JsonSchema>> kSchema("config schema",
                                                     "Print the config file's JSON Schema",
                                                     "spillway config schema > config.schema.json");
const Command<PrintPage<config::ReferencePage>> kReference(
    "config reference", "Print every key with its default and meaning, as Markdown",
    "spillway config reference");

}  // namespace
}  // namespace spillway::cli
