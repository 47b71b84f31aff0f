spillway_proto()
