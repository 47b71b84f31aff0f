// Writes a new release's folder. Run it from the top of the checkout.
#include <absl/strings/str_join.h>

#include <filesystem>
#include <iostream>

#include "sdk/file.h"
#include "test/compat/fixtures/samples.h"
#include "test/compat/fixtures/surface.h"

int main(int argc, char** argv) {
  using namespace spillway::compat;
  if (argc != 2 || std::filesystem::exists(argv[1]) || !spillway::IsDirectory(kReleases)) {
    std::cerr << "usage, at the top of the checkout: test_compat_record " << kReleases
              << "/VERSION\nThe folder must not exist: a release's is never edited.\n";
    return 2;
  }
  const std::string folder = argv[1];
  const std::string plugin = ReleaseFolders().back() + "/plugin.cc";
  const Surface surface = PresentSurface();
  WriteSamples(folder);
  Save(folder + "/surface.txt", absl::StrJoin(surface, "\n") + "\n");
  std::filesystem::copy_file(plugin, folder + "/plugin.cc");
  std::cout << "Wrote " << folder << ". Make its plugin.cc use what is new in the SDK.\n";
}
