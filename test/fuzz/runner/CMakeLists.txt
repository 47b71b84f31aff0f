spillway_arguments()
add_executable(${target} EXCLUDE_FROM_ALL ${sources})
spillway_configure(${target} test test_fuzz_objects)
target_link_options(${target} PRIVATE -fsanitize=fuzzer)
# libFuzzer will not start without some coverage, and the ordinary build has no other.
target_compile_options(${target} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
