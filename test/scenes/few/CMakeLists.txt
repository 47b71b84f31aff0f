spillway_test(TIER guest DEPS test_scenes_real)
