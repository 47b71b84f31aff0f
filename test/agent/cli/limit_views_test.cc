#include "agent/cli/limit_views.h"

#include "sdk/quantity.h"
#include "test/support/support.h"

namespace spillway::cli {
namespace {

using testing::ContainsRegex;

std::string ViewOfALeakTo(Bytes peak) {
  api::MemoryIncident incident;
  incident.set_limit("256Mi");
  incident.add_curve()->set_seconds_before(60);
  incident.add_curve()->set_anonymous_bytes(peak.real());
  return IncidentView(incident);
}

TEST(IncidentView, ALimitThatTheCurvePassesIsCalledTheOriginalOne) {
  EXPECT_THAT(ViewOfALeakTo(MiB(255)), ContainsRegex("[^a-z] limit 256Mi\n +┤"));
  EXPECT_THAT(ViewOfALeakTo(MiB(380)), ContainsRegex(" original limit 256Mi\n +┤"));
}

}  // namespace
}  // namespace spillway::cli
