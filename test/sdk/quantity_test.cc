#include "sdk/quantity.h"

#include "test/support/support.h"

namespace spillway {
namespace {

using test::ErrorOf;
using testing::HasSubstr;

TEST(Quantity, ReadsTheFormsThatKubernetesAccepts) {
  const std::pair<const char*, double> cases[] = {
      {"100m", 0.1}, {"1.5Gi", 1.5 * (1 << 30)}, {"300M", 3e8}, {"1e3", 1000}, {"2E", 2e18},
      {"12", 12},    {" 1 Ki ", 1024},           {".5k", 500},  {"+1", 1}};
  for (const auto& [text, value] : cases) EXPECT_DOUBLE_EQ(*ParseQuantity(text), value) << text;
}

TEST(Quantity, NamesTheSlipInAnAmountOfMemory) {
  const std::pair<const char*, const char*> cases[] = {
      {"300m", "did you mean 300Mi"}, {"300MB", "unknown unit"},  {"1,5Gi", "comma"},
      {"-1Mi", "negative"},           {"", "not a quantity"},     {"inf", "not a quantity"},
      {"1e30", "more than any"},      {"1.2.3", "not a quantity"}};
  for (const auto& [text, why] : cases) EXPECT_THAT(ErrorOf(ParseBytes(text)), HasSubstr(why));
}

TEST(Quantity, FormatsForPeopleAndForParsers) {
  EXPECT_EQ(FormatBytes(MiB(300)), "300Mi");
  EXPECT_EQ(FormatBytes(MiB(1020)), "1020Mi");
  EXPECT_EQ(FormatBytes(MiB(1280)), "1.25Gi");
  for (const Bytes bytes : {Bytes(0), Bytes(1025), MiB(1280), GiB(3)}) {
    EXPECT_EQ(*ParseBytes(FormatBytesExactly(bytes)), bytes);
  }
}

TEST(Duration, NeedsAUnit) {
  EXPECT_EQ(*ParseDuration("1m 30s"), absl::Seconds(90));
  EXPECT_EQ(*ParseDuration("0"), absl::ZeroDuration());
  EXPECT_THAT(ErrorOf(ParseDuration("30")), HasSubstr("such as 30s"));
  EXPECT_FALSE(ParseDuration("inf").ok());
}

}  // namespace
}  // namespace spillway
