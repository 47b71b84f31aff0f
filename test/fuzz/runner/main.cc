// libFuzzer's entry points, for the target that $SPILLWAY_FUZZ names.
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>

#include "test/fuzz/targets/target.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace spillway::fuzz {
namespace {

using kube::Json;

const Check* check = nullptr;

void Collect(Json& json, std::vector<Json*>& values) {
  values.push_back(&json);
  if (!json.is_structured()) return;
  for (Json& child : json) Collect(child, values);
}

std::string MutateText(std::string text) {
  const size_t size = text.size();
  text.resize(size + 32);
  text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
  return text;
}

// Changing bytes mostly gives text that is not JSON, and so never reaches what reads the values.
void MutateValue(Json& document, unsigned seed) {
  static const Json kOdd = kube::ParseJson(R"([null, true, "", [], {}, [null], [{}], [[]], 0, -1,
      0.5, 1e308, 65536, 2147483647, -2147483648, 4294967297, 9223372036854775807,
      -9223372036854775808, 18446744073709551615, "infinite-future", "nan", "inf", "100%", "\u0000",
      "292277026596-12-04T15:30:07Z", "0000-01-01T00:00:00+23:59", "2562047788015215h"])");
  std::minstd_rand random(seed);
  std::vector<Json*> values;
  Collect(document, values);
  Json& value = *values[random() % values.size()];
  const unsigned choice = random() % 4;
  if (choice == 0) {
    value = Json(*values[random() % values.size()]);
  } else if (choice == 1 || value.empty()) {
    value = kOdd[random() % kOdd.size()];
  } else if (value.is_string()) {
    value = MutateText(value);
  } else if (!value.is_structured()) {
    value = kube::ParseJson(MutateText(kube::Dump(value)));
  } else if (const auto child = std::next(value.begin(), random() % value.size()); choice == 2) {
    value.erase(child);
  } else if (value.is_array()) {
    value.push_back(Json(*child));
  } else {
    value[MutateText(child.key())] = Json(*child);
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  testing::InitGoogleTest();
  const char* name = std::getenv("SPILLWAY_FUZZ");
  if (name == nullptr || !Targets().contains(name)) {
    std::cerr << "set SPILLWAY_FUZZ to the name of a folder in test/fuzz/corpus\n";
    std::exit(2);
  }
  check = &Targets().at(name);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  (*check)(std::string(data, data + size));
  if (testing::Test::HasFailure()) std::abort();
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Json document = seed % 4 == 0 ? Json() : kube::ParseJson(std::string(data, data + size));
  if (!document.is_structured()) return LLVMFuzzerMutate(data, size, max_size);
  MutateValue(document, seed);
  const std::string text = kube::Dump(document).substr(0, max_size);
  std::memcpy(data, text.data(), text.size());
  return text.size();
}

}  // namespace spillway::fuzz
