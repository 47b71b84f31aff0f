#include "agent/drain/holds.h"

#include "agent/podstate/drain_state.h"

namespace spillway::drain {

Holds::Holds(const kube::Cache<Pod>& pods) : pods_(pods) {
  loop_.Start("holds", [this] { return Step(); });
  subscription_ = pods.Subscribe([this](const PodPtr&, const PodPtr& pod) {
    if (!pod || IsTerminating(*pod) || FindLabel(*pod, podstate::kWaitLabel)) loop_.Wake();
  });
}

void Holds::Add(const Pod& pod, absl::Duration limit, Condition early, std::function<void()> end) {
  {
    const absl::MutexLock lock(&mutex_);
    holds_.push_back(
        {FullName(pod), Uid(pod), SteadyNow() + limit, std::move(early), std::move(end)});
  }
  loop_.Wake();
}

bool Holds::IsOver(Hold& hold, absl::Time now) const {
  if (now >= hold.until) return true;
  const PodPtr pod = pods_.Get(hold.key);
  if (!pod || Uid(*pod) != hold.uid) return hold.seen;
  hold.seen = true;
  return IsTerminating(*pod) || (hold.early && podstate::IsIsolated(*pod) && hold.early(*pod));
}

absl::Duration Holds::Step() {
  const absl::Time now = SteadyNow();
  absl::Time next = now + absl::Hours(1);
  std::list<Hold> over;
  {
    const absl::MutexLock lock(&mutex_);
    for (auto hold = holds_.begin(); hold != holds_.end();) {
      if (IsOver(*hold, now)) {
        over.splice(over.end(), holds_, hold++);
      } else {
        next = std::min(next, hold++->until);
      }
    }
  }
  for (const Hold& hold : over) hold.end();
  return next - now;
}

}  // namespace spillway::drain
