spillway_benchmark(DEPS agent_ipgc)
