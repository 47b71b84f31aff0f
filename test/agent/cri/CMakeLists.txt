spillway_test(DEPS agent_cri)
