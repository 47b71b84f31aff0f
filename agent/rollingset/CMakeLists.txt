spillway_library(DEPS agent_cri agent_traffic OpenSSL::Crypto)
