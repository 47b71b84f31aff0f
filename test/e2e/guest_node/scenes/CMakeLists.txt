spillway_test(TIER long DEPS test_e2e_guest_node_bed)
