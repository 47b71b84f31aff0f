// The pods of a race on the lab's first node, and the contenders that may stop it.
#pragma once

#include <string>
#include <vector>

#include "test/e2e/leak/leak.h"

namespace spillway::bench {

// With a request it is not BestEffort, which kubelet would turn away after an eviction.
struct PodKind {
  std::string name;
  std::string image = "hog";
  std::vector<std::string> args;
  std::string memory = "1Mi";
  std::string cpu = "0";
};

PodKind HogOf(const std::string& name, int start_mib, int mib_per_second);
PodKind ShellOf(const std::string& name, const std::string& script);
// Reads a file of this size over and over. It is sparse, which fills the cache all the same.
PodKind ReaderOf(Bytes size);

// Returns once all are running, and each hog has touched its memory.
absl::StatusOr<std::vector<e2e::Container>> StartPods(const PodKind& kind, int count = 1);

// Returns once kubelet has given back what these pods requested.
absl::Status AwaitEnded(const std::vector<e2e::Container>& pods);

// Pods that must outlive every race: one within its request, and one over it but steady.
class Bystanders {
 public:
  // The one within its request holds `ballast`.
  absl::Status Start(Bytes ballast = MiB(200));
  absl::Status Add(const PodKind& kind, int count = 1);
  // How many are dead, or on their way out.
  int Harmed() const;
  // Removes these pods and every leaker.
  absl::Status Clear();

 private:
  std::vector<e2e::Container> pods_;
};

// Hands out leakers that are waiting for SIGUSR1. They start in batches, between races.
class Leakers {
 public:
  Leakers(PodKind kind, int batch) : kind_(std::move(kind)), batch_(batch) {}
  absl::StatusOr<std::vector<e2e::Container>> Take(int count = 1);
  // Those that died before they had leaked anything.
  int harmed() const { return harmed_; }

 private:
  const PodKind kind_;
  const int batch_;
  int harmed_ = 0;
  std::vector<e2e::Container> waiting_;
};

struct Contender {
  enum class Kind { kFloor, kSpillway, kKubelet, kKubeletNotified };
  Kind kind;
  const char* name;
  // A leak starts at a random phase of this.
  absl::Duration loop = absl::Seconds(1);

  // Sets its mark, and puts the others out of the way.
  absl::Status Enter(Bytes mark) const;
};

inline constexpr Contender kFloor = {Contender::Kind::kFloor, "bare SIGKILL"};
inline constexpr Contender kSpillway = {Contender::Kind::kSpillway, "Spillway"};
inline constexpr Contender kKubelet = {Contender::Kind::kKubelet, "kubelet", absl::Seconds(10)};
inline constexpr Contender kKubeletNotified = {Contender::Kind::kKubeletNotified,
                                               "kubelet, memcg notification"};

}  // namespace spillway::bench
