# The halves register themselves, so nothing would pull them out of their archive.
spillway_test(DEPS agent_rollingset agent_cluster test_agent_kube_fake test_agent_traffic_sample
              $<TARGET_OBJECTS:agent_rollingset>)
