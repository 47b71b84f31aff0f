spillway_test(DEPS test_scenes)
