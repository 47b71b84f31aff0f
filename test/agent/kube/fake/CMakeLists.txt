spillway_library(DEPS agent_kube)
