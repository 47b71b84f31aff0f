spillway_test(TIER lab TIMEOUT 2400 DEPS test_e2e_guest_node_bed)
