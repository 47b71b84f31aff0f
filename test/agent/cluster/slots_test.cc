#include "agent/cluster/slots.h"

#include "test/support/support.h"

namespace spillway::cluster {
namespace {

// One character a pod: its slot, '-' for none, 'A' for a terminating one in slot a, 'x' for an
// agent.
std::string After(std::string slots) {
  std::vector<PodPtr> pods;
  for (const char slot : slots) {
    Pod pod;
    pod.mutable_metadata()->set_name(std::to_string(pods.size()));
    auto& labels = *pod.mutable_metadata()->mutable_labels();
    labels["app.kubernetes.io/component"] = slot == 'x' ? "agent" : "cluster";
    labels[kSlotLabel] = std::string(1, static_cast<char>(std::tolower(slot)));
    if (slot == 'A') pod.mutable_metadata()->mutable_deletiontimestamp();
    pods.push_back(std::make_shared<Pod>(pod));
  }
  for (const auto& [pod, slot] : AssignSlots(pods))
    slots[std::stoi(pod->metadata().name())] = slot[0];
  return slots;
}

TEST(Slots, TwoReplicasNeverShareOneAndSettledOnesStayPut) {
  const std::pair<const char*, const char*> cases[] = {
      {"x--", "xab"}, {"ba", "ba"}, {"Ab-", "Aba"}, {"ab-", "aba"},
      {"aa", "ab"},   {"bb", "ba"}, {"b", "b"},     {"aab", "aab"}};
  for (const auto& [before, after] : cases) EXPECT_EQ(After(before), after);
}

TEST(Slots, OneMayBeSilentOnlyWhileTheReadyReplicasHoldTheOther) {
  const auto replica = [](const char* slot, bool ready) {
    Pod pod;
    auto& labels = *pod.mutable_metadata()->mutable_labels();
    labels["app.kubernetes.io/component"] = "cluster";
    labels[kSlotLabel] = slot;
    auto& condition = *pod.mutable_status()->add_conditions();
    condition.set_type("Ready");
    condition.set_status(ready ? "True" : "False");
    return std::make_shared<const Pod>(pod);
  };
  EXPECT_TRUE(ShouldAnswer("b", {replica("a", true), replica("b", true)}));
  EXPECT_TRUE(ShouldAnswer("b", {replica("", true), replica("", true)}));
  EXPECT_FALSE(ShouldAnswer("b", {replica("a", true)}));
  EXPECT_FALSE(ShouldAnswer("b", {replica("a", true), replica("b", false)}));
}

}  // namespace
}  // namespace spillway::cluster
