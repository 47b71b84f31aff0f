spillway_library(DEPS agent_base agent_config proto_admin sdk_rpc)
