#include "agent/kube/resource.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

namespace spillway::kube {
namespace {

// No object has these names, and servers resolve them, even escaped, to a parent path.
std::string Segment(absl::string_view name) {
  const bool relative = name.empty() || name == "." || name == "..";
  return relative ? "%20" : UrlEscape(name);
}

}  // namespace

std::string Resource::Collection(absl::string_view ns) const {
  std::string path = group_version.find('/') == absl::string_view::npos ? "/api/" : "/apis/";
  absl::StrAppend(&path, group_version);
  if (!ns.empty()) path.append("/namespaces/").append(Segment(ns));
  return absl::StrCat(path, "/", plural);
}

std::string Resource::Path(absl::string_view ns, absl::string_view name,
                           absl::string_view subresource) const {
  std::string path = Collection(ns).append("/").append(Segment(name));
  if (!subresource.empty()) absl::StrAppend(&path, "/", subresource);
  return path;
}

std::string UrlEscape(absl::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~') {
      escaped += c;
    } else {
      absl::StrAppendFormat(&escaped, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return escaped;
}

std::string WithQuery(std::string path, absl::string_view key, absl::string_view value) {
  if (value.empty()) return path;
  path += path.find('?') == std::string::npos ? '?' : '&';
  return absl::StrCat(path, key, "=", UrlEscape(value));
}

std::string Key(absl::string_view ns, absl::string_view name) {
  return ns.empty() ? std::string(name) : absl::StrCat(ns, "/", name);
}

ObjectName SplitKey(absl::string_view key) {
  const std::size_t slash = key.find('/');
  if (slash == absl::string_view::npos) return {"", std::string(key)};
  return {std::string(key.substr(0, slash)), std::string(key.substr(slash + 1))};
}

}  // namespace spillway::kube
