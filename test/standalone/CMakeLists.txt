spillway_test(TIER guest DEPS test_hog agent_eviction)
