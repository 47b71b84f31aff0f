#include "agent/kube/server_json.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

namespace spillway::kube {
namespace {

TEST(DumpAsServer, SpellsTextNumbersAndKeysAsGoDoes) {
  const std::pair<const char*, const char*> cases[] = {
      {R"("a && b <c >d")", R"("a \u0026\u0026 b \u003cc \u003ed")"},
      {R"("\u00e9 \u2028 \u2029 \n \\u0026")", R"("é \u2028 \u2029 \n \\u0026")"},
      {"[1.0, 0.00001, 1e-7, 1.5e-10, 1e20, 1e21, -0.5, 7]",
       "[1,0.00001,1e-7,1.5e-10,100000000000000000000,1e+21,-0.5,7]"},
      {R"({"b": {}, "a&": [], "B": null, "a": true})",
       R"({"B":null,"a":true,"a\u0026":[],"b":{}})"},
  };
  for (const auto& [text, wanted] : cases) EXPECT_EQ(DumpAsServer(ParseJson(text)), wanted);
}

}  // namespace
}  // namespace spillway::kube
