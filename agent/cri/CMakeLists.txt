spillway_library(DEPS agent_config proto_cri sdk_rpc)
