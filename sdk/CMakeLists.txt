spillway_library(DEPS proto_k8s)
