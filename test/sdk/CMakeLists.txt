spillway_test(DEPS sdk)
