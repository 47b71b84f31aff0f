spillway_test(TIER lab DEPS agent_cluster agent_rollingset_convert test_e2e_adoption_workstation
              test_e2e_rollingset_workload
              BUSY LONG *.TwoHundredSeeds* *.NeverAvailable*)
