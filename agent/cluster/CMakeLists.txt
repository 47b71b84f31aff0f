spillway_library(DEPS agent_module OpenSSL::Crypto)
