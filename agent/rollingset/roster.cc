#include "agent/rollingset/roster.h"

#include <set>

namespace spillway::rollingset {
namespace {

// Far longer than any call to the API server may take.
constexpr absl::Duration kGraveLife = absl::Minutes(10);

uint64_t VersionOf(const Pod& pod) { return VersionNumber(pod.metadata().resourceversion()); }

}  // namespace

Roster::Entry* Roster::Store(const PodPtr& pod, absl::Time now) {
  if (graves_.contains(Uid(*pod))) return nullptr;
  Entry& entry = entries_[pod->metadata().name()];
  if (entry.member && entry.member->pod && VersionOf(*pod) <= entry.version) return &entry;
  Member member = Digest(pod);
  entry.patched = false;
  entry.deleted &= !member.releasing;
  member.releasing |= entry.deleted;
  member.in_doubt = entry.deleted;
  entry.member = std::make_shared<const Member>(std::move(member));
  entry.version = VersionOf(*pod);
  entry.touched = now;
  entry.unconfirmed_since = std::min(entry.unconfirmed_since, now);
  return &entry;
}

void Roster::Saw(const PodPtr& pod, absl::Time now) {
  const auto known = entries_.find(pod->metadata().name());
  if (known == entries_.end() && VersionOf(*pod) < listed_version_.value_or(0)) return;
  Entry* entry = Store(pod, now);
  if (entry && !entry->deleted && !entry->patched && VersionOf(*pod) >= entry->version)
    entry->unconfirmed_since = absl::InfiniteFuture();
}

void Roster::Wrote(const PodPtr& pod, absl::Time now) { Store(pod, now); }

void Roster::Bury(const std::string& uid, absl::Time now) {
  graves_[uid] = now;
  if (now < swept_ + kGraveLife) return;
  swept_ = now;
  std::erase_if(graves_, [now](const auto& grave) { return grave.second + kGraveLife < now; });
}

void Roster::Gone(const Pod& pod, absl::Time now) {
  Bury(Uid(pod), now);
  const auto found = entries_.find(pod.metadata().name());
  if (found == entries_.end()) return;
  const PodPtr& known = found->second.member->pod;
  if (!known || Uid(*known) == Uid(pod)) entries_.erase(found);
}

void Roster::Listed(const std::vector<PodPtr>& pods, absl::Time began, absl::Time now) {
  std::set<std::string> names;
  listed_version_ = listed_version_.value_or(0);
  for (const PodPtr& pod : pods) {
    names.insert(pod->metadata().name());
    listed_version_ = std::max(*listed_version_, VersionOf(*pod));
    const auto known = entries_.find(pod->metadata().name());
    if (known != entries_.end() && known->second.version <= VersionOf(*pod)) entries_.erase(known);
    Store(pod, now);
  }
  for (auto it = entries_.begin(); it != entries_.end();) {
    Entry& entry = it->second;
    if (names.contains(it->first) || entry.touched >= began) {
      entry.unconfirmed_since = absl::InfiniteFuture();
      if (entry.deleted || !entry.member->pod) entry.unconfirmed_since = now;
      ++it;
      continue;
    }
    if (entry.member->pod) Bury(Uid(*entry.member->pod), now);
    it = entries_.erase(it);
  }
}

void Roster::Assume(const Action& action, const std::string& name, absl::Time now) {
  if (action.kind == Action::Kind::kCreate) {
    const Member member = {
        .revision = action.revision, .mode = action.mode, .spare = action.spare, .name = name};
    entries_.try_emplace(name, Entry{std::make_shared<const Member>(member), 0, now, now});
    return;
  }
  const auto found = entries_.find(name);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  Member member = *entry.member;
  if (action.kind == Action::Kind::kDelete) {
    if (member.releasing) return;
    member.releasing = member.in_doubt = entry.deleted = true;
  } else if (entry.version != VersionOf(*action.pod->pod)) {
    return;  // A patch is conditional, so any newer version settles the matter.
  } else if (action.kind == Action::Kind::kPromote) {
    member.mode = Mode::kActive;
  } else if (action.kind == Action::Kind::kGrant) {
    member.update = std::make_shared<const Update>(Update{OrderFor(action), member.update->state});
  } else {
    return;
  }
  entry.patched = !entry.deleted;
  entry.member = std::make_shared<const Member>(std::move(member));
  entry.unconfirmed_since = std::min(entry.unconfirmed_since, now);
}

void Roster::Refused(const std::string& name) {
  const auto found = entries_.find(name);
  if (found != entries_.end() && !found->second.member->pod) entries_.erase(found);
}

absl::Time Roster::WaitingSince() const {
  if (!listed_version_) return absl::InfinitePast();
  absl::Time oldest = absl::InfiniteFuture();
  for (const auto& [name, entry] : entries_) oldest = std::min(oldest, entry.unconfirmed_since);
  return oldest;
}

std::vector<MemberPtr> Roster::Snapshot() const {
  std::vector<MemberPtr> snapshot;
  snapshot.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) snapshot.push_back(entry.member);
  return snapshot;
}

Members View(const std::vector<MemberPtr>& snapshot) {
  Members view;
  view.reserve(snapshot.size());
  for (const MemberPtr& member : snapshot) view.push_back(member.get());
  return view;
}

}  // namespace spillway::rollingset
