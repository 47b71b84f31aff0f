spillway_test(DEPS sdk_rpc proto_plugin)
