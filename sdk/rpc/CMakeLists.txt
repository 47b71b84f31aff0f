spillway_library(DEPS sdk proto_health PkgConfig::GRPC ${GRPC_REFLECTION})
