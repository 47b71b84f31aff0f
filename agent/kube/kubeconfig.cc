#include "agent/kube/kubeconfig.h"

// Finding credentials: kubeconfig files and the service account.
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <yaml-cpp/yaml.h>

#include <cstdlib>
#include <filesystem>

namespace spillway::kube {
namespace {

namespace fs = std::filesystem;

// A cluster, user or context, with the file that its relative paths start from.
struct Entry {
  YAML::Node node;
  std::string file;

  std::string Text(const std::string& key) const {
    return node[key] && !node[key].IsNull() ? node[key].as<std::string>() : "";
  }
  std::string Path(const std::string& key) const {
    const std::string path = Text(key);
    return path.empty() ? path : (fs::absolute(file).parent_path() / path).string();
  }
  absl::Status Decode(const std::string& key, std::string& out) const {
    if (absl::Base64Unescape(Text(key), &out)) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrFormat("%s: %s is not base64", file, key));
  }
};

std::string Env(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): we never set any.
  return value == nullptr ? "" : value;
}

absl::StatusOr<Entry> Find(const std::vector<Entry>& files, const std::string& kind,
                           const std::string& name) {
  for (const Entry& file : files) {
    for (const YAML::Node& item : file.node[kind + "s"]) {
      if (item["name"].as<std::string>("") != name) continue;
      return Entry{item[kind] ? item[kind] : YAML::Node(YAML::NodeType::Map), file.file};
    }
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: no %s is named '%s'; see kubectl config view", files.front().file, kind, name));
}

absl::Status ReadCluster(const Entry& cluster, Credentials& out) {
  out.server = cluster.Text("server");
  while (out.server.ends_with('/')) out.server.pop_back();
  if (!out.server.starts_with("https://") && !out.server.starts_with("http://")) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: server is '%s'; write https://HOST:PORT", cluster.file, out.server));
  }
  out.proxy = cluster.Text("proxy-url");
  out.tls.server_name = cluster.Text("tls-server-name");
  out.tls.skip_verify = cluster.node["insecure-skip-tls-verify"].as<bool>(false);
  if (auto status = cluster.Decode("certificate-authority-data", out.tls.ca); !status.ok()) {
    return status;
  }
  if (const std::string path = cluster.Path("certificate-authority");
      out.tls.ca.empty() && !path.empty()) {
    absl::StatusOr<std::string> ca = ReadCredentialsFile(path);
    if (!ca.ok()) return ca.status();
    out.tls.ca = *std::move(ca);
  }
  return absl::OkStatus();
}

ExecPlugin ReadExec(const Entry& exec) {
  ExecPlugin plugin;
  plugin.api_version = exec.Text("apiVersion");
  const bool on_path = exec.Text("command").find('/') == std::string::npos;
  plugin.argv.push_back(on_path ? exec.Text("command") : exec.Path("command"));
  for (const YAML::Node& arg : exec.node["args"]) plugin.argv.push_back(arg.as<std::string>());
  for (const YAML::Node& env : exec.node["env"]) {
    plugin.env.push_back(env["name"].as<std::string>() + "=" + env["value"].as<std::string>());
  }
  plugin.install_hint = exec.Text("installHint");
  plugin.provide_cluster_info = exec.node["provideClusterInfo"].as<bool>(false);
  return plugin;
}

absl::Status ReadUser(const Entry& user, Credentials& out) {
  if (user.node["auth-provider"] || user.node["password"]) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s: auth-provider and password are not supported; use exec, a token or a certificate",
        user.file));
  }
  out.token = user.Text("token");
  out.token_file = user.Path("tokenFile");
  absl::Status status = user.Decode("client-certificate-data", out.tls.certificate);
  status.Update(user.Decode("client-key-data", out.tls.key));
  if (out.tls.certificate.empty()) out.certificate_file = user.Path("client-certificate");
  if (out.tls.key.empty()) out.key_file = user.Path("client-key");
  if (user.node["exec"]) out.exec = ReadExec({user.node["exec"], user.file});
  if (!user.Text("as").empty()) {
    out.impersonation_headers.push_back("Impersonate-User: " + user.Text("as"));
  }
  for (const YAML::Node& group : user.node["as-groups"]) {
    out.impersonation_headers.push_back("Impersonate-Group: " + group.as<std::string>());
  }
  return status;
}

absl::StatusOr<Credentials> ReadContext(const std::vector<Entry>& files, std::string current) {
  for (const Entry& file : files) {
    if (current.empty()) current = file.Text("current-context");
  }
  if (current.empty()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s: current-context is not set; run kubectl config use-context", files.front().file));
  }
  const absl::StatusOr<Entry> context = Find(files, "context", current);
  if (!context.ok()) return context.status();
  const absl::StatusOr<Entry> cluster = Find(files, "cluster", context->Text("cluster"));
  if (!cluster.ok()) return cluster.status();

  Credentials credentials;
  if (auto status = ReadCluster(*cluster, credentials); !status.ok()) return status;
  if (!context->Text("namespace").empty()) {
    credentials.default_namespace = context->Text("namespace");
  }
  if (context->Text("user").empty()) return credentials;
  const absl::StatusOr<Entry> user = Find(files, "user", context->Text("user"));
  if (!user.ok()) return user.status();
  if (auto status = ReadUser(*user, credentials); !status.ok()) return status;
  return credentials;
}

absl::StatusOr<Credentials> LoadFiles(const std::vector<std::string>& paths,
                                      const std::string& context) {
  if (paths.empty()) return absl::NotFoundError("no file that KUBECONFIG names exists");
  std::string reading;
  try {
    std::vector<Entry> files;
    for (const std::string& path : paths) {
      reading = path;
      const absl::StatusOr<std::string> text = ReadCredentialsFile(path);
      if (!text.ok()) return text.status();
      files.push_back({YAML::Load(*text), path});
    }
    reading = absl::StrJoin(paths, ":");
    return ReadContext(files, context);
  } catch (const YAML::Exception& error) {
    // The library's own message may quote the file, which holds secrets.
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: line %d: not a valid kubeconfig; see kubectl config view", reading,
                        std::max(error.mark.line, 0) + 1));
  }
}

}  // namespace

absl::StatusOr<Credentials> LoadKubeconfig(const std::vector<std::string>& paths) {
  return LoadFiles(paths, "");
}

absl::StatusOr<Credentials> LoadInCluster(const std::string& dir) {
  std::string host = Env("KUBERNETES_SERVICE_HOST");
  const std::string port = Env("KUBERNETES_SERVICE_PORT");
  if (host.empty() || port.empty()) {
    return absl::NotFoundError("not running in a pod; pass --kubeconfig");
  }
  absl::StatusOr<std::string> ca = ReadCredentialsFile(dir + "/ca.crt");
  if (!ca.ok()) return ca.status();
  if (host.find(':') != std::string::npos) host = "[" + host + "]";
  Credentials credentials;
  credentials.server = absl::StrFormat("https://%s:%s", host, port);
  credentials.tls.ca = *std::move(ca);
  credentials.token_file = dir + "/token";
  credentials.default_namespace = ReadCredentialsFile(dir + "/namespace").value_or("default");
  absl::StripAsciiWhitespace(&credentials.default_namespace);
  return credentials;
}

absl::StatusOr<Credentials> LoadCredentials(const std::string& kubeconfig) {
  return LoadContext(kubeconfig, "");
}

absl::StatusOr<Credentials> LoadContext(const std::string& kubeconfig, const std::string& context) {
  if (!kubeconfig.empty()) return LoadFiles({kubeconfig}, context);
  const auto missing = [](const std::string& path) {
    std::error_code error;
    return !fs::exists(path, error);
  };
  if (const std::string list = Env("KUBECONFIG"); !list.empty()) {
    std::vector<std::string> paths = absl::StrSplit(list, ':', absl::SkipEmpty());
    std::erase_if(paths, missing);
    return LoadFiles(paths, context);
  }
  if (context.empty() && !Env("KUBERNETES_SERVICE_HOST").empty()) return LoadInCluster();
  const std::string home = Env("HOME") + "/.kube/config";
  if (missing(home)) {
    return absl::NotFoundError("no cluster is configured: pass --kubeconfig, or set KUBECONFIG");
  }
  return LoadFiles({home}, context);
}

}  // namespace spillway::kube
