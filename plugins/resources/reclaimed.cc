#include "plugins/resources/reclaimed.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/strip.h>

#include "sdk/status_macros.h"

namespace spillway::resources {
namespace {

// Older Katalyst names lack this prefix.
constexpr absl::string_view kPrefix = "resource.";

std::string CurrentName(const std::string& resource) {
  return absl::StartsWith(resource, "katalyst.kubewharf.io/") ? absl::StrCat(kPrefix, resource)
                                                              : resource;
}

double RequestUnderEitherName(const Pod& pod, absl::string_view resource) {
  const double request = RequestOf(pod, resource);
  return request > 0 ? request : RequestOf(pod, absl::StripPrefix(resource, kPrefix));
}

void DescribeAmounts(Fields& fields, absl::string_view key, Fields::Type type,
                     std::map<std::string, double>& amounts, absl::string_view doc) {
  Fields::MapField field = {.type = type};
  for (const auto& [name, amount] : amounts) field.entries[name] = absl::StrFormat("%.15g", amount);
  field.parse = [&](const std::string& name, absl::string_view text) -> absl::Status {
    if (type == Fields::Type::kQuantity && absl::EndsWith(name, "memory")) {
      SPILLWAY_RETURN_IF_ERROR(ParseBytes(text).status());
    }
    SPILLWAY_ASSIGN_OR_RETURN(const double amount, ParseQuantity(text));
    if (amount < 0) return absl::InvalidArgumentError("must be zero or more");
    amounts[CurrentName(name)] = amount;
    return absl::OkStatus();
  };
  fields.Map(key, field, doc);
}

absl::StatusOr<sdk::Supply> FindSupply(sdk::Host& host) {
  SPILLWAY_ASSIGN_OR_RETURN(const std::optional<sdk::Supply> custom, host.View().custom_supply);
  const sdk::Supply& configured = host.Config<ReclaimedConfig>().supply;
  if (!custom && !configured.empty()) return configured;
  sdk::Supply supply;
  for (const auto& [name, amount] : custom ? *custom : host.View().allocatable) {
    const std::string current = CurrentName(name);
    // A Node lists cpu, memory and much else, which is not ours to enforce.
    if (custom || current == kReclaimedCpu || current == kReclaimedMemory) supply[current] = amount;
  }
  return supply;
}

class ReclaimedPlugin final : public ResourcesEvictionPlugin {
 public:
  explicit ReclaimedPlugin(sdk::Host& host)
      : ResourcesEvictionPlugin(host, {kReclaimedPlugin, [&host] { return FindSupply(host); },
                                       IsReclaimed, RequestUnderEitherName}),
        host_(host) {}

  absl::StatusOr<sdk::Threshold> ThresholdMet(const sdk::Pods& pods) override {
    const auto& config = host_.Config<ReclaimedConfig>();
    Settings settings = {.tolerated_for = config.tolerated_for, .grace = config.grace};
    for (const std::string& name : config.skip_zero) settings.skip_zero.insert(CurrentName(name));
    UpdateSettings(std::move(settings));
    UpdateEvictionThreshold(config.tolerance);
    return ResourcesEvictionPlugin::ThresholdMet(pods);
  }

 private:
  sdk::Host& host_;
};

const sdk::BuiltinRegistration kRegistration(
    kReclaimedPlugin,
    {.create = MakeReclaimedPlugin,
     .describe = sdk::ConfigUnder<ReclaimedConfig>(
         "reclaimed", "Evicts reclaimed pods while they request more than the node supplies.")});

}  // namespace

void ReclaimedConfig::Describe(Fields& fields) {
  DescribeAmounts(fields, "tolerance", Fields::Type::kNumber, tolerance,
                  "By resource: how many times the supply pods may request. 1 if unlisted.");
  fields.Duration("toleratedFor", &tolerated_for, "How long demand may stay above that.");
  fields.Grace("grace", &grace, "A victim's termination grace, or `pod` for its own.");
  fields.Strings("skipZero", &skip_zero, "Resources to pass over while their supply is zero.");
  DescribeAmounts(fields, "supply", Fields::Type::kQuantity, supply,
                  "By resource: the supply on a node with no CustomNodeResource. If empty, the "
                  "Node's allocatable.");
}

std::unique_ptr<sdk::Builtin> MakeReclaimedPlugin(sdk::Host& host) {
  return std::make_unique<ReclaimedPlugin>(host);
}

}  // namespace spillway::resources
