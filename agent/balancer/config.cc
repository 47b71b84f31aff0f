#include "agent/balancer/config.h"

#include <absl/strings/match.h>

#include "agent/balancer/balancer.h"
#include "agent/balancer/tcp.h"
#include "agent/config/snapshot.h"

namespace spillway::balancer {
namespace {

absl::Status CheckName(absl::string_view text) {
  if (IsSafeName(text)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "use letters, digits and _ . : - only, starting with a letter or digit");
}

absl::Status CheckGrant(absl::string_view text) {
  const size_t slash = text.find('/');
  if (slash != 0 && slash < text.size() - 1 && slash == text.rfind('/')) return absl::OkStatus();
  return absl::InvalidArgumentError("write NAMESPACE/BACKEND, such as shop/web or shop/shop-*");
}

absl::Status CheckUrl(absl::string_view text) {
  if (absl::StartsWith(text, "https://") || absl::StartsWith(text, "http://"))
    return absl::OkStatus();
  return absl::InvalidArgumentError("write a URL that starts with https:// or http://");
}

Fields::Check OrEmpty(Fields::Check check) {
  return [check = std::move(check)](absl::string_view text) {
    return text.empty() ? absl::OkStatus() : check(text);
  };
}

const config::Section<BalancersConfig> kSection(
    "balancers", "The load balancers that the cluster component programs or reads.");

}  // namespace

void HaproxyConfig::Describe(Fields& fields) {
  fields.Strings(
      "address", &addresses,
      "HOST:PORT of each instance's admin socket. Every address of a name is an instance. "
      "None turns HAProxy off.",
      [](absl::string_view text) { return ParseHostPort(text).status(); });
  fields.Strings("grants", &grants,
                 "NAMESPACE/BACKEND for each backend that a namespace's Services may name; * "
                 "matches any text. With none, a backend goes to the first namespace to name it.",
                 CheckGrant);
  fields.String("serverPrefix", &server_prefix,
                "Starts the name of each server that Spillway owns. Give each cluster that shares "
                "an instance its own.",
                CheckName);
  fields.Section("check", "The health check of the servers that Spillway adds.",
                 [this](Fields& check) {
                   check.Duration("interval", &check_interval, "Time between checks.",
                                  absl::Milliseconds(10), absl::Hours(1));
                   check.Int("rise", &rise, "Passes before a server gets traffic.", 1, 1000);
                   check.Int("fall", &fall, "Failures before it loses it.", 1, 1000);
                 });
}

void GceConfig::Describe(Fields& fields) {
  fields.String("project", &project,
                "The project of the network endpoint groups. Empty turns GCE off.",
                OrEmpty(CheckName));
  fields.String("endpoint", &endpoint, "The Compute Engine API.", CheckUrl);
  fields.String("tokenUrl", &token_url,
                "Where to fetch an access token, as from GKE's metadata server.",
                OrEmpty(CheckUrl));
  fields.String("tokenFile", &token_file,
                "A file that holds an access token, instead of tokenUrl.");
  fields.Duration("quotaDelay", &quota_delay, "How long to stop reading after a quota error.");
  fields.Require(project.empty() || token_url.empty() != token_file.empty(), "project",
                 "needs exactly one of tokenUrl and tokenFile");
}

void BalancersConfig::Describe(Fields& fields) {
  fields.Duration("pollInterval", &poll_interval, "Time between reads of a balancer.",
                  absl::Milliseconds(50));
  fields.Duration("requestTimeout", &request_timeout, "The deadline of each call to a balancer.",
                  absl::Milliseconds(50), absl::Minutes(1));
  fields.Nested("haproxy", &haproxy,
                "HAProxy's runtime API. A Service opts in with spillway.dev/haproxy-backend.");
  fields.Nested("gce", &gce,
                "GCE network endpoint groups. A Service opts in with cloud.google.com/neg-status.");
}

}  // namespace spillway::balancer
