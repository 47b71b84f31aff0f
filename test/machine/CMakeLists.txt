spillway_library(DEPS sdk_kernel test_support)
