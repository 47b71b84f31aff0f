#pragma once

#include <functional>
#include <vector>

#include "sdk/pod.h"

namespace spillway::module {

// The pods of this node. Any thread may call it.
class PodSource {
 public:
  virtual ~PodSource() = default;

  virtual std::vector<PodPtr> List() const = 0;
  // False until the first complete list.
  virtual bool Synced() const = 0;
  // `changed` runs on the source's thread after any change, and must not block. Subscribe in the
  // half's constructor: the host starts the source after that, and stops it before the halves go.
  virtual void Subscribe(std::function<void()> changed) = 0;
};

}  // namespace spillway::module
