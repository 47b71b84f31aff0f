// The sanitizers' settings, built in so that they hold for a test run by hand and for its children.
// A suppression names a library of Debian's, never code of ours.

#if __has_feature(address_sanitizer)

extern "C" const char* __asan_default_options() {
  return "detect_stack_use_after_return=1:check_initialization_order=1:handle_abort=1";
}

extern "C" const char* __ubsan_default_options() { return "halt_on_error=1:print_stacktrace=1"; }

#elif __has_feature(thread_sanitizer)

extern "C" const char* __tsan_default_options() { return "second_deadlock_stack=1"; }

extern "C" const char* __tsan_default_suppressions() { return ""; }

#endif
