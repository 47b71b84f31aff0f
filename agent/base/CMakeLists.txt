spillway_library(DEPS sdk spdlog::spdlog OpenSSL::SSL ${PROMETHEUS_CORE})
