// The sanitizers' settings, built in so that they hold for a test run by hand and for its children.
// A suppression names a library of Debian's, never code of ours.

#if __has_feature(address_sanitizer)

extern "C" const char* __asan_default_options() {
  return "detect_stack_use_after_return=1:check_initialization_order=1:handle_abort=1";
}

extern "C" const char* __ubsan_default_options() { return "halt_on_error=1:print_stacktrace=1"; }

#elif __has_feature(thread_sanitizer)

extern "C" const char* __tsan_default_options() { return "second_deadlock_stack=1"; }

// called_from_lib leaves out only the calls, such as memcpy, that the library itself makes.
// Every access by our code is still checked, even when the library has called it.
extern "C" const char* __tsan_default_suppressions() {
  return
      // gRPC hands its buffers and calls from thread to thread with atomics, which TSan cannot see.
      "called_from_lib:libgrpc.so\n"
      "called_from_lib:libgrpc++.so\n"
      "called_from_lib:libgpr.so\n"
      "called_from_lib:libupb.so\n"
      // A Status is freed by whoever drops its last reference, and the count is such an atomic.
      "called_from_lib:libabsl_status.so\n"
      // So is a Cord, in which gRPC keeps the details of its errors.
      "called_from_lib:libabsl_cord.so\n"
      // Abseil's own record of lock order is guarded by a spin lock made of them.
      "called_from_lib:libabsl_graphcycles_internal.so\n"
      // It makes its mutex on first use, and the check of that static's guard is another.
      "called_from_lib:libabsl_time_zone.so\n"
      // An inline function of gRPC's, for tests' callback servers. What keeps the reactor alive
      // until it has unlocked is a reference count inside the library.
      "race:grpc::ServerBidiReactor*::InternalBindStream\n";
}

#endif
