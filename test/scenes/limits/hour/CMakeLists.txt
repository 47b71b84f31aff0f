spillway_test(TIER long TIMEOUT 9000 DEPS test_scenes_limits_real)
