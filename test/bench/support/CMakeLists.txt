spillway_library(DEPS agent_kube sdk_kernel test_support)
