spillway_test(DEPS sdk_kernel test_machine)
