#include "sdk/kernel/snapshots.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <filesystem>

#include "sdk/file.h"
#include "sdk/status_macros.h"

namespace spillway::kernel {
namespace {

// How many of t0, t1... the folder holds. Past a gap, the last one would silently go unjudged.
absl::StatusOr<int> CountNumbered(const std::string& folder) {
  int count = 0;
  while (IsDirectory(absl::StrCat(folder, "/t", count))) ++count;
  SPILLWAY_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListDirectory(folder));
  for (const std::string& name : names) {
    if (int number = 0; name[0] == 't' && absl::SimpleAtoi(name.substr(1), &number) &&
                        number > count && IsDirectory(absl::StrCat(folder, "/", name))) {
      return absl::InvalidArgumentError(absl::StrCat(folder, ": holds ", name, " but no t", count,
                                                     "; name each snapshot, oldest first"));
    }
  }
  return count;
}

}  // namespace

absl::StatusOr<std::vector<Snapshot>> ListSnapshots(const std::vector<std::string>& folders) {
  std::vector<Snapshot> snapshots;
  for (const std::string& folder : folders) {
    if (!IsDirectory(folder)) return absl::NotFoundError(folder + ": no such folder");
    SPILLWAY_ASSIGN_OR_RETURN(const int count, CountNumbered(folder));
    if (count == 0) snapshots.push_back({folder});
    for (int i = 0; i < count; ++i) snapshots.push_back({absl::StrCat(folder, "/t", i)});
  }
  if (snapshots.empty()) return absl::InvalidArgumentError("name at least one snapshot");

  std::vector<double> uptimes;
  for (const Snapshot& snapshot : snapshots) {
    const std::string path = snapshot.folder + "/proc/uptime";
    // Opening a pipe would wait for ever.
    std::error_code absent;
    const std::string text =
        std::filesystem::is_regular_file(path, absent) ? ReadFile(path, 256).value_or("") : "";
    double seconds = 0;
    if (text.ends_with('\n') && absl::SimpleAtod(text.substr(0, text.find(' ')), &seconds) &&
        seconds >= 0 && seconds < 1e10) {
      uptimes.push_back(seconds);
    } else if (snapshots.size() > 1 && std::filesystem::exists(path, absent)) {
      return absl::DataLossError(
          path + ": is no time since boot; remove it, and the snapshots count as a second apart");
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
