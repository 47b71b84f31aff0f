// The API server's URL paths.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

namespace spillway::kube {

struct Resource {
  absl::string_view group_version;  // "v1" or "apps/v1"
  absl::string_view plural;

  // An empty `ns` means all namespaces, or a cluster-scoped resource.
  std::string Collection(absl::string_view ns = {}) const;
  // Names are escaped: none, not even an empty one, can address another object or the collection.
  std::string Path(absl::string_view ns, absl::string_view name,
                   absl::string_view subresource = {}) const;
};

inline constexpr Resource kPods{"v1", "pods"};
inline constexpr Resource kNodes{"v1", "nodes"};
inline constexpr Resource kNamespaces{"v1", "namespaces"};
inline constexpr Resource kServices{"v1", "services"};
inline constexpr Resource kSecrets{"v1", "secrets"};
inline constexpr Resource kEvents{"v1", "events"};
inline constexpr Resource kLeases{"coordination.k8s.io/v1", "leases"};
inline constexpr Resource kSpillwayNodes{"spillway.dev/v1alpha1", "spillwaynodes"};

// Percent-encodes `text` for use as one path segment or query value.
std::string UrlEscape(absl::string_view text);

// Appends `key=value` to the query of `path`, unless `value` is empty.
std::string WithQuery(std::string path, absl::string_view key, absl::string_view value);

// "namespace/name", or "name" alone: the key of caches and work queues.
std::string Key(absl::string_view ns, absl::string_view name);

struct ObjectName {
  std::string ns;
  std::string name;
};
ObjectName SplitKey(absl::string_view key);

}  // namespace spillway::kube
