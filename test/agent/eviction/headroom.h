// The simulation with a `hard` of 1 GiB, on a machine of 16.
#pragma once

#include <absl/strings/str_cat.h>

#include "test/agent/eviction/simulation.h"

namespace spillway::eviction {

class Headroom : public Simulation {
 protected:
  Headroom() { config = ConfigOf("{memory: {hard: 1Gi}}"); }

  void AddSmallPods(int count, Bytes each) {
    for (int i = 0; i < count; ++i) machine.Add({absl::StrCat("small", i), each});
  }
  // Leaks 10 MiB a step, 40 MiB/s, until `floor` is left or the leaker has gone.
  void Leak(const std::string& pod, Bytes floor, absl::Duration duration = absl::Seconds(60)) {
    Run(duration, [&] {
      if (machine.Available() <= floor || (!pod.empty() && !machine.Has(pod))) return;
      (pod.empty() ? machine.service : machine[pod].anon) += MiB(10);
    });
  }
};

}  // namespace spillway::eviction
