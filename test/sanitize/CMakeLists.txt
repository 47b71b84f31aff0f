# What every program of a sanitized build links. The sources are empty in any other build.
spillway_arguments()
add_library(${target} OBJECT EXCLUDE_FROM_ALL ${sources})
if(SPILLWAY_SANITIZE MATCHES thread)
  # The stand-ins of abseil_locks.cc serve gRPC too, and find the originals at run time.
  target_link_options(${target} INTERFACE "LINKER:--export-dynamic-symbol=_ZN*4absl*Mutex*"
                      "LINKER:--export-dynamic-symbol=_ZN*4absl*CondVar*"
                      "LINKER:--export-dynamic-symbol=_ZN*4absl*Notification*" LINKER:--no-as-needed)
endif()
