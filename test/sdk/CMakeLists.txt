spillway_test(DEPS sdk test_machine)
