spillway_test(DEPS agent_eviction)
