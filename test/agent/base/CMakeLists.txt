spillway_test(DEPS agent_base)
