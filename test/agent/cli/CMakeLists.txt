# agent_cli has a main of its own, which must come second.
spillway_test(DEPS GTest::gmock_main agent_cli agent_eviction agent_fleet)
add_dependencies(test_agent_cli spillway)
