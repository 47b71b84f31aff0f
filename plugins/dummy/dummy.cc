// A plugin that never finds anything to evict, for trying out a lane.
#include "sdk/builtin.h"

namespace spillway::dummy {
namespace {

const sdk::BuiltinRegistration kRegistration("fake-eviction-plugin",
                                             {.on_by_default = false, .create = [](sdk::Host&) {
                                                return std::make_unique<sdk::Builtin>();
                                              }});

}  // namespace
}  // namespace spillway::dummy
