spillway_library(DEPS agent_cri agent_kube agent_module proto_ipgc)
