#include "agent/traffic/service.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <nlohmann/json.hpp>

#include "agent/balancer/tcp.h"
#include "agent/base/text.h"
#include "sdk/status_macros.h"

namespace spillway::traffic {
namespace {

using balancer::Group;
using balancer::Kind;
using kube::Json;

// Each costs calls to the balancer at every poll, and a namespace's users write them.
constexpr size_t kMaxGroups = 256;
constexpr size_t kMaxZones = 64;

// Groups, each with the index of its port.
using Assignments = std::vector<std::pair<size_t, Group>>;

absl::Status Assign(const std::vector<ServicePort>& ports, absl::string_view port, Group group,
                    Assignments& out) {
  if (out.size() == kMaxGroups) {
    return absl::InvalidArgumentError(absl::StrCat("it names over ", kMaxGroups, " groups"));
  }
  if (!balancer::IsSafeName(group.id)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "\"", Printable(group.id, 80), "\" is not a name; use letters, digits and _ . : - only"));
  }
  const auto found = absl::c_find_if(ports, [&](const ServicePort& candidate) {
    return absl::StrCat(candidate.port) == port || (!port.empty() && candidate.name == port);
  });
  if (found == ports.end()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the Service has no port \"", Printable(port, 80), "\""));
  }
  out.emplace_back(found - ports.begin(), std::move(group));
  return absl::OkStatus();
}

// "NAME" for the first port, or "PORT=NAME,...".
absl::StatusOr<Assignments> ReadBackends(const std::string& text,
                                         const std::vector<ServicePort>& ports) {
  Assignments assignments;
  const std::string first = ports.empty() ? "" : absl::StrCat(ports[0].port);
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    const size_t equals = item.find('=');
    const bool bare = equals == absl::string_view::npos;
    const Group group = {
        Kind::kHaproxy,
        std::string(absl::StripAsciiWhitespace(bare ? item : item.substr(equals + 1)))};
    SPILLWAY_RETURN_IF_ERROR(
        Assign(ports, bare ? first : absl::StripAsciiWhitespace(item.substr(0, equals)), group,
               assignments));
  }
  return assignments;
}

absl::StatusOr<Assignments> ReadNegs(const std::string& text,
                                     const std::vector<ServicePort>& ports) {
  const Json json = kube::ParseJson(text);
  if (!json.is_object()) return absl::InvalidArgumentError("it is not a JSON object");
  std::vector<std::string> zones;
  for (const Json& zone : kube::Items(json, "zones")) {
    if (!zone.is_string() || !balancer::IsSafeName(zone.get<std::string>())) {
      return absl::InvalidArgumentError("a zone is not a name");
    }
    if (zones.size() == kMaxZones) {
      return absl::InvalidArgumentError(absl::StrCat("it lists over ", kMaxZones, " zones"));
    }
    zones.push_back(zone);
  }
  Assignments assignments;
  for (const auto& [port, name] : kube::TextMap(json, "network_endpoint_groups")) {
    // With no zone to read, every pod would look absent, and so drained.
    if (zones.empty()) return absl::InvalidArgumentError("it lists no zone");
    SPILLWAY_RETURN_IF_ERROR(Assign(ports, port, {Kind::kGce, name, zones}, assignments));
  }
  return assignments;
}

ServicePort ReadPort(const Json& json) {
  ServicePort port = {.port = static_cast<int>(kube::Integer(json, "port")),
                      .name = kube::Text(json, "name"),
                      .protocol = kube::Text(json, "protocol"),
                      .target_name = kube::Text(json, "targetPort")};
  if (port.protocol.empty()) port.protocol = "TCP";
  if (port.target_name.empty())
    port.target_number = static_cast<int>(kube::Integer(json, "targetPort", port.port));
  return port;
}

}  // namespace

Service ReadService(const Json& json) {
  Service service = {.ref = {"v1", "Service", kube::Text(json, "metadata.namespace"),
                             kube::Text(json, "metadata.name"), kube::Text(json, "metadata.uid")}};
  if (kube::Text(json, "spec.type") == "ExternalName") return service;  // Its selector is ignored.
  service.selector = Selector::FromMap(kube::TextMap(json, "spec.selector"));
  const Json& families = kube::Items(json, "spec.ipFamilies");
  service.ipv6_first = !families.empty() && families[0] == "IPv6";
  for (const Json& port : kube::Items(json, "spec.ports")) service.ports.push_back(ReadPort(port));
  for (const auto& [key, text] : kube::TextMap(json, "metadata.annotations")) {
    if (key != kHaproxyAnnotation && key != kNegAnnotation) continue;
    const auto assignments = (key == kNegAnnotation ? ReadNegs : ReadBackends)(text, service.ports);
    if (!assignments.ok()) {
      service.problem =
          absl::StrCat("the annotation ", key, " is ignored: ", assignments.status().message());
      continue;
    }
    for (const auto& [index, group] : *assignments) service.ports[index].groups.push_back(group);
  }
  return service;
}

int TargetPort(const ServicePort& port, const Pod& pod) {
  if (port.target_name.empty()) return port.target_number;
  for (const auto* containers : {&pod.spec().containers(), &pod.spec().initcontainers()}) {
    for (const corev1::Container& container : *containers) {
      for (const corev1::ContainerPort& declared : container.ports()) {
        const std::string protocol = declared.protocol().empty() ? "TCP" : declared.protocol();
        if (declared.name() == port.target_name && protocol == port.protocol)
          return declared.containerport();
      }
    }
  }
  return 0;
}

std::vector<ServicePtr> Selecting(const std::vector<ServicePtr>& services, const Labels& labels) {
  std::vector<ServicePtr> selecting;
  for (const ServicePtr& service : services) {
    if (service->selector.Matches(labels)) selecting.push_back(service);
  }
  return selecting;
}

std::vector<Membership> MembershipsOf(const Pod& pod, const std::vector<ServicePtr>& services,
                                      const balancer::BalancersConfig& config) {
  std::vector<Membership> memberships;
  for (const ServicePtr& service : services) {
    for (const ServicePort& port : service->ports) {
      const int target = TargetPort(port, pod);
      for (const Group& group : port.groups) {
        const bool configured = group.kind == Kind::kHaproxy ? !config.haproxy.addresses.empty()
                                                             : !config.gce.project.empty();
        const auto same = [&](const Membership& other) {
          return other.group == group && other.port == target;
        };
        if (configured && target != 0 && absl::c_none_of(memberships, same)) {
          memberships.push_back({group, target, port.protocol == "TCP", service});
        }
      }
    }
  }
  return memberships;
}

std::vector<std::string> AddressesOf(const Pod& pod, const Service& service, bool dual_stack) {
  std::vector<std::string> addresses;
  for (const corev1::PodIP& ip : pod.status().podips()) {
    std::string address = balancer::CanonicalAddress(ip.ip());
    if (!address.empty() && (dual_stack || balancer::IsIpv6(address) == service.ipv6_first)) {
      addresses.push_back(std::move(address));
    }
  }
  return addresses;
}

}  // namespace spillway::traffic
