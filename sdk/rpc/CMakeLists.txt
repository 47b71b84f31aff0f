spillway_library(DEPS sdk PkgConfig::GRPC ${GRPC_REFLECTION})
