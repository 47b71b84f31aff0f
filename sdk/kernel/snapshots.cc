#include "sdk/kernel/snapshots.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include "sdk/file.h"

namespace spillway::kernel {

absl::StatusOr<std::vector<Snapshot>> ListSnapshots(const std::vector<std::string>& folders) {
  std::vector<Snapshot> snapshots;
  for (const std::string& folder : folders) {
    if (!IsDirectory(folder)) return absl::NotFoundError(folder + ": no such folder");
    if (!IsDirectory(folder + "/t0")) snapshots.push_back({folder});
    for (int i = 0; IsDirectory(absl::StrCat(folder, "/t", i)); ++i) {
      snapshots.push_back({absl::StrCat(folder, "/t", i)});
    }
  }
  if (snapshots.empty()) return absl::InvalidArgumentError("name at least one snapshot");

  std::vector<double> uptimes;
  for (const Snapshot& snapshot : snapshots) {
    const std::string text = ReadFile(snapshot.folder + "/proc/uptime", 256).value_or("");
    double seconds = 0;
    if (text.ends_with('\n') && absl::SimpleAtod(text.substr(0, text.find(' ')), &seconds) &&
        seconds >= 0 && seconds < 1e10) {
      uptimes.push_back(seconds);
    }
  }
  const bool timed = uptimes.size() == snapshots.size();
  for (size_t i = 0; i < snapshots.size(); ++i) {
    snapshots[i].uptime = absl::Seconds(timed ? uptimes[i] : static_cast<double>(i));
    if (i > 0 && snapshots[i].uptime < snapshots[i - 1].uptime) {
      return absl::InvalidArgumentError(
          absl::StrCat(snapshots[i].folder, ": by its proc/uptime it is older than ",
                       snapshots[i - 1].folder, "; name the oldest first"));
    }
  }
  return snapshots;
}

}  // namespace spillway::kernel
