spillway_library(DEPS agent_base agent_config agent_kube proto_admin sdk_rpc)
