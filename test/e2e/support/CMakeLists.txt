spillway_library(DEPS agent_kube test_support)
