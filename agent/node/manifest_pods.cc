#include "agent/node/manifest_pods.h"

#include <absl/strings/str_cat.h>
#include <sys/stat.h>

#include <utility>

#include "agent/base/log.h"
#include "agent/node/manifests.h"
#include "sdk/status_macros.h"

namespace spillway::node {
namespace {

// Changes whenever a manifest does.
std::string StampOf(const std::string& path) {
  std::string stamp;
  for (const std::string& file : ManifestFiles(path).value_or(std::vector<std::string>{path})) {
    struct stat info = {};
    stat(file.c_str(), &info);
    absl::StrAppend(&stamp, file, " ", info.st_ino, " ", info.st_size, " ", info.st_ctim.tv_sec,
                    ".", info.st_ctim.tv_nsec, "\n");
  }
  return stamp;
}

}  // namespace

absl::Status ManifestPods::Start() {
  last_stamp_ = applied_stamp_ = StampOf(path_);
  const auto pods = ReadStandalonePods(path_);
  SPILLWAY_RETURN_IF_ERROR(pods.status());
  Apply(pods);
  loop_.Start("manifests", [this] {
    // A file that is being written could read as a pod with no request, so it must be still first.
    const std::string stamp = StampOf(path_);
    if (std::exchange(last_stamp_, stamp) == stamp &&
        std::exchange(applied_stamp_, stamp) != stamp) {
      Apply(ReadStandalonePods(path_));
    }
    return absl::Milliseconds(250);
  });
  return absl::OkStatus();
}

void ManifestPods::Apply(const absl::StatusOr<std::vector<PodPtr>>& pods) {
  {
    absl::MutexLock lock(&mutex_);
    error_ = pods.status();
    if (pods.ok()) pods_ = *pods;
    synced_ = true;
  }
  if (!pods.ok()) log::Warning("keeping the pods as they were: ", pods.status().message());
  for (const auto& changed : subscribers_) changed();
}

absl::Status ManifestPods::error() const {
  absl::MutexLock lock(&mutex_);
  return error_;
}

std::vector<PodPtr> ManifestPods::List() const {
  absl::MutexLock lock(&mutex_);
  return pods_;
}

bool ManifestPods::Synced() const {
  absl::MutexLock lock(&mutex_);
  return synced_;
}

void ManifestPods::Subscribe(std::function<void()> changed) {
  subscribers_.push_back(std::move(changed));
}

}  // namespace spillway::node
