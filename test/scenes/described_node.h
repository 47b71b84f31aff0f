// A node's kernel files, made up on demand from a few figures for each pod. It touches no disk.
#pragma once

#include <vector>

#include "sdk/kernel/source.h"

namespace spillway::scenes {

class DescribedNode final : public kernel::Source {
 public:
  static constexpr char kPodsRoot[] = "/pods";
  struct Usage {
    Bytes anon;
    Bytes shared;
    Bytes locked;
    Bytes kernel;
    Bytes cache;

    Bytes held() const { return anon + shared + locked + kernel; }
  };

  // If `limited`, the pods' cgroup has the capacity as its limit, and the node has far more.
  DescribedNode(bool v2, bool limited, Bytes capacity);
  static std::string CgroupOf(size_t pod);

  absl::Status Read(const std::string& path, std::string& text) const override;
  absl::Status Poll(const std::string& path, std::string& text) override {
    return Read(path, text);
  }
  absl::Status ReadCgroup(const std::string& cgroup, const std::string& file,
                          std::string& text) override;
  std::vector<std::string> Walk(int /*depth*/) override { return {}; }
  bool HasCgroup(const std::string& /*cgroup*/) const override { return true; }
  std::vector<std::string> Children(const std::string& /*cgroup*/) const override { return {}; }

  std::vector<Usage> pods;

 private:
  Usage Sum() const;
  absl::Status Describe(absl::string_view cgroup, absl::string_view file, std::string& text) const;

  const bool limited_;
  const Bytes capacity_;
  const Bytes total_;
};

}  // namespace spillway::scenes
