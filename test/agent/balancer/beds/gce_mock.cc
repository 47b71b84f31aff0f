#include "test/agent/balancer/beds/gce_mock.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <nlohmann/json.hpp>

namespace spillway::test {
namespace {

using kube::Json;

constexpr size_t kPageSize = 2;

Json Item(const GceMock::Endpoint& endpoint, bool show_health) {
  const bool six = endpoint.address.find(':') != std::string::npos;
  Json item = {{"networkEndpoint",
                {{six ? "ipv6Address" : "ipAddress", endpoint.address},
                 {"port", 8080},
                 {"instance", "vm"}}}};
  for (const std::string& health : show_health ? endpoint.healths : std::vector<std::string>()) {
    item["healths"].push_back(
        {{"backendService", {{"backendService", "projects/p/global/backendServices/b"}}},
         {six ? "ipv6HealthState" : "healthState", health}});
  }
  return item;
}

}  // namespace

GceMock::GceMock(const std::string& host)
    : server_(HttpServer::Start({.address = host + ":0"},
                                [this](const HttpRequest& request, const HttpServer::Reply& reply) {
                                  reply(Answer(request));
                                })
                  .value()),
      url_(absl::StrCat("http://", host, ":", server_->port())) {}

void GceMock::Set(const std::string& zone, const std::string& group,
                  std::vector<Endpoint> endpoints) {
  const absl::MutexLock lock(&mutex_);
  groups_[absl::StrCat("/compute/v1/projects/p/zones/", zone, "/networkEndpointGroups/", group,
                       "/listNetworkEndpoints")] = std::move(endpoints);
}

void GceMock::Inject(int code, const std::string& body) {
  const absl::MutexLock lock(&mutex_);
  injected_.push_back({code, body});
}

void GceMock::RevokeToken() {
  const absl::MutexLock lock(&mutex_);
  ++generation_;
}

int GceMock::lists() const {
  const absl::MutexLock lock(&mutex_);
  return lists_;
}

int GceMock::tokens() const {
  const absl::MutexLock lock(&mutex_);
  return tokens_;
}

HttpResponse GceMock::Answer(const HttpRequest& request) {
  const absl::MutexLock lock(&mutex_);
  std::map<std::string, std::string> headers = request.headers;
  const std::string token = absl::StrCat("token", generation_);
  if (request.path == "/token") {
    if (headers["metadata-flavor"] != "Google") return {403};
    ++tokens_;
    return {200, kube::Dump({{"access_token", token}, {"expires_in", 3600}})};
  }
  ++lists_;
  if (headers["authorization"] != "Bearer " + token) return {401};
  if (!injected_.empty()) {
    const HttpResponse injected = injected_.front();
    injected_.pop_front();
    if (injected.code != 0) return injected;
  }
  const auto group = groups_.find(request.path);
  if (request.method != "POST" || group == groups_.end()) return {404};

  // Page tokens are opaque, and need escaping.
  std::map<std::string, std::string> query = absl::StrSplit(request.query, absl::ByAnyChar("&="));
  const size_t first = query.contains("pageToken") ? std::stoul(query["pageToken"]) : 0;
  const bool show_health = kube::Text(kube::ParseJson(request.body), "healthStatus") == "SHOW";
  Json page = {{"kind", "compute#networkEndpointGroupsListNetworkEndpoints"}};
  for (size_t i = first; i < std::min(first + kPageSize, group->second.size()); ++i) {
    page["items"].push_back(Item(group->second[i], show_health));
  }
  if (first + kPageSize < group->second.size())
    page["nextPageToken"] = absl::StrCat(first + kPageSize, "+/==");
  return {200, kube::Dump(page), "application/json"};
}

}  // namespace spillway::test
