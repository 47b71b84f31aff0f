spillway_library(DEPS agent_config proto_k8s CURL::libcurl nlohmann_json::nlohmann_json)
