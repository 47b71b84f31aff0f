spillway_test(DEPS agent_control)
