spillway_test(DEPS agent_config)
add_dependencies(test_agent_config spillway)
