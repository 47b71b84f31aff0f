spillway_test()
add_dependencies(test_agent_cli spillway)
