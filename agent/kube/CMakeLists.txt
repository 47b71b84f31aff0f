spillway_library(DEPS agent_base proto_k8s CURL::libcurl yaml-cpp nlohmann_json::nlohmann_json)
