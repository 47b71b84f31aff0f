spillway_library(DEPS agent_base yaml-cpp)
