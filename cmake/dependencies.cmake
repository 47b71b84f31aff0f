# Everything comes from Debian's packages; scripts/setup.sh installs them.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl REQUIRED)
find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(CURL REQUIRED)
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++)
pkg_check_modules(CGROUP REQUIRED IMPORTED_TARGET libcgroup)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)
find_library(PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

set(SPILLWAY_ABSL absl::status absl::statusor absl::strings absl::str_format absl::time
    absl::synchronization absl::flat_hash_map absl::flat_hash_set absl::btree absl::random_random
    absl::cleanup absl::span)

if(SPILLWAY_TESTS)
  find_package(GTest REQUIRED)
  find_package(benchmark REQUIRED)
endif()
