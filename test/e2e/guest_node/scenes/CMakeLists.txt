spillway_test(TIER long BUSY DEPS test_e2e_guest_node_bed)
