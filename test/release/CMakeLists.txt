spillway_test(TIER long BUSY DEPS GTest::gmock_main)
add_dependencies(test_release test_agent_cli)
