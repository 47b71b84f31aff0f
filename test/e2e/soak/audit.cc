#include "test/e2e/soak/audit.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <nlohmann/json.hpp>

namespace spillway::soak {
namespace {

using kube::Text;

// Everything but what the webhooks, the slot labels and the election need.
bool IsLeadersWrite(const std::string& resource, const std::string& verb, const std::string& body) {
  if (resource == "events" || resource == "leases" || resource == "poddisruptionbudgets")
    return false;
  const bool isolates = absl::StrContains(body, "spillway.dev/originalLabels");
  const bool labels_slot = absl::StrContains(body, "spillway.dev/slot");
  return resource != "pods" || verb != "patch" || !(isolates || labels_slot);
}

absl::Time TimeOf(const kube::Json& entry, const char* key) {
  return kube::ParseTimestamp(Text(entry, key)).value();
}

}  // namespace

void Auditor::Read(const kube::Json& entry) {
  const std::string resource = Text(entry, "objectRef.resource"), verb = Text(entry, "verb");
  const std::string body = kube::Dump(kube::At(entry, "requestObject"));
  const std::string what = absl::StrCat(verb, " ", Text(entry, "requestURI"), " at ",
                                        Text(entry, "requestReceivedTimestamp"));
  if (resource.empty() || absl::StrContains(what, "dryRun=All")) return;
  if (resource != "leases" && TimeOf(entry, "requestReceivedTimestamp") < since_) return;
  if (Text(entry, "user.username").ends_with(":spillway-agent")) {
    const bool evicts = Text(entry, "objectRef.subresource") == "eviction" ||
                        absl::StrContains(body, "TerminationBySpillway");
    if (evicts && !Text(entry, "objectRef.name").starts_with(kLeakerPrefix))
      logbook_.Breach(kWrongVictim, "an agent sent " + what);
    return;
  }
  const kube::Json& extra = kube::At(entry, "user.extra");
  if (!extra.contains("authentication.kubernetes.io/pod-name")) return;
  const Write write = {extra["authentication.kubernetes.io/pod-name"][0],
                       TimeOf(entry, "requestReceivedTimestamp"), TimeOf(entry, "stageTimestamp"),
                       what};
  if (IsLeadersWrite(resource, verb, body)) {
    unjudged_.push_back(write);
  } else if (resource == "leases" && kube::Integer(entry, "responseStatus.code") / 100 == 2 &&
             Text(entry, "requestObject.spec.holderIdentity").starts_with(write.pod)) {
    claims_.push_back(write);
  }
}

void Auditor::Judge(absl::Time until) {
  std::erase_if(unjudged_, [&](const Write& write) {
    if (write.received > until) return false;
    logbook_.Count("leader's writes audited");
    // A claim takes effect somewhere between its two times, and the writer gets the doubt.
    const auto last = std::find_if(claims_.rbegin(), claims_.rend(), [&](const Write& claim) {
      return (claim.pod == write.pod ? claim.received : claim.done) < write.received;
    });
    if (last == claims_.rend() || last->pod != write.pod) {
      logbook_.Breach(kTwoLeaders, absl::StrCat(write.pod, " sent ", write.what,
                                                ", while the Lease was held by ",
                                                last == claims_.rend() ? "nobody" : last->pod));
    }
    return true;
  });
}

void Auditor::CatchUp(absl::Time until) {
  if (!log_.is_open()) log_.open(kAuditLog);
  log_.clear();
  for (std::string piece; std::getline(log_, piece);) {
    line_ += piece;
    if (!log_.eof()) Read(kube::ParseJson(std::exchange(line_, "")));
  }
  Judge(until);
}

}  // namespace spillway::soak
