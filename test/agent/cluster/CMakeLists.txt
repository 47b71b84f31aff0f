spillway_test(DEPS agent_cluster)
