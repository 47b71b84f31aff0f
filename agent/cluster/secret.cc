#include "agent/cluster/secret.h"

#include <absl/strings/escaping.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <nlohmann/json.hpp>

namespace spillway::cluster {
namespace {

using kube::Json;

constexpr size_t kTokenBytes = 16;

Json Encode(const std::string& text) {
  return text.empty() ? Json() : Json(absl::Base64Escape(text));
}

}  // namespace

absl::StatusOr<std::string> NewToken() {
  std::string bytes(kTokenBytes, 0);
  if (getentropy(bytes.data(), bytes.size()) != 0) return absl::ErrnoToStatus(errno, "getentropy");
  return absl::BytesToHexString(bytes);
}

Secret ReadSecret(const Json& json) {
  std::map<std::string, std::string> data;
  for (const auto& [key, value] : kube::TextMap(json, "data"))
    absl::Base64Unescape(value, &data[key]);
  const std::string& token = data["path-token"];
  const bool good_token = token.size() == 2 * kTokenBytes &&
                          token.find_first_not_of("0123456789abcdef") == std::string::npos;
  return {kube::Text(json, "metadata.resourceVersion"),
          good_token ? token : "",
          {data["ca.crt"],
           {data["tls.crt"], data["tls.key"]},
           {data["next.crt"], data["next.key"]},
           kube::ParseTimestamp(data["next.trusted-at"]).value_or(absl::InfiniteFuture())}};
}

Json SecretPatch(const Secret& secret) {
  const Certificates& held = secret.certificates;
  const bool trusted = held.next_trusted_at != absl::InfiniteFuture();
  return {
      {"metadata", {{"resourceVersion", secret.resource_version}}},
      {"data",
       {{"ca.crt", Encode(held.bundle)},
        {"path-token", Encode(secret.token)},
        {"tls.crt", Encode(held.serving.certificate)},
        {"tls.key", Encode(held.serving.key)},
        {"next.crt", Encode(held.next.certificate)},
        {"next.key", Encode(held.next.key)},
        {"next.trusted-at", Encode(trusted ? kube::FormatTimestamp(held.next_trusted_at) : "")}}}};
}

}  // namespace spillway::cluster
