spillway_library(DEPS agent_module agent_podstate OpenSSL::Crypto)
