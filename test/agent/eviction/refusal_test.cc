// What follows when the API server does not accept an Eviction.
#include "test/agent/eviction/simulation.h"

namespace spillway::eviction {
namespace {

using absl::Minutes;
using absl::Seconds;
using testing::ElementsAre;
using testing::IsEmpty;

class Refusal : public Simulation {
 protected:
  Refusal() { config = ConfigOf("{memory: {hard: 1Gi}}"); }
};

TEST_F(Refusal, RunnerUpIsEvictedWhenBudgetRefuses) {
  machine.Add({"a", GiB(3)});
  machine.Add({"b", GiB(2)});
  machine.LeaveAvailable(MiB(900));
  api = [](const Removal& removal) {
    return Reply{Uid(*removal.pod) == "uid-a" ? Reply::Kind::kRefused : Reply::Kind::kEvicted};
  };
  Run(Seconds(30));
  EXPECT_THAT(evicted, ElementsAre("b"));
  EXPECT_THAT(killed, IsEmpty());
  EXPECT_EQ(requests.size(), 2);
  EXPECT_TRUE(HasNotice("EvictFailed", "disruption budget"));
}

TEST_F(Refusal, AForbiddenEvictionIsRetriedEverMoreSlowlyAndEarnsNothing) {
  machine.Add({"a", GiB(3)});
  machine.Add({"b", GiB(2)});
  machine.LeaveAvailable(MiB(900));
  api = [](const Removal&) { return Reply{Reply::Kind::kForbidden}; };
  Run(
      Minutes(3), [] {}, Seconds(1));
  EXPECT_THAT(rulings, IsEmpty());
  EXPECT_THAT(view.flights, IsEmpty());
  // After 1, 2, 4, 8, 16, 32 and 60 s.
  EXPECT_EQ(requests.size(), 8);
}

}  // namespace
}  // namespace spillway::eviction
