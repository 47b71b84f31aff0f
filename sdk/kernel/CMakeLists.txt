spillway_library(DEPS sdk PkgConfig::CGROUP)
