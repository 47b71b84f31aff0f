spillway_test(TIER lab DEPS test_e2e_support agent_eviction)
