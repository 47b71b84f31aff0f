spillway_library(DEPS agent_module agent_kube sdk_kernel)
