# The binary links every library, so a subcommand may use any of them without being listed here.
spillway_library(DEPS agent_module)
add_dependencies(agent_cli generated)
