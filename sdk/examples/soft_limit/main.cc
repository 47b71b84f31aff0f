#include "sdk/server/serve.h"
#include "soft_limit.h"

int main(int argc, char** argv) {
  const auto kernel = spillway::kernel::OpenLive().value();
  SoftLimit plugin(*kernel);
  return spillway::sdk::Serve("soft-limit", plugin, argc, argv);
}
