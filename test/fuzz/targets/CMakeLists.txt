spillway_library(DEPS agent_cluster agent_drain agent_eviction agent_ipgc agent_node agent_rollingset
                 test_agent_kube_fake test_support)
