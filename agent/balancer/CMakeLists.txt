spillway_library(DEPS agent_config agent_kube)
