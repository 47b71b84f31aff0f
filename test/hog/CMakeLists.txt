spillway_library(DEPS sdk_kernel agent_kube test_support)
