# The kinds of target. Each takes the sources of its folder and is named after it:
# agent/kube is agent_kube, test/agent/kube is test_agent_kube.

set(SPILLWAY_GENERATED ${PROJECT_BINARY_DIR}/generated)
set(SPILLWAY_FLAGS_product -O2)
set(SPILLWAY_FLAGS_proto -w -O1)
if(SPILLWAY_SANITIZE)
  # Optimising instrumented code takes longer than running it unoptimised.
  set(SPILLWAY_FLAGS_product -O0)
  set(SPILLWAY_FLAGS_proto -w)
endif()
if(SPILLWAY_SANITIZE MATCHES address)
  # The fuzzers share this build's objects.
  list(APPEND SPILLWAY_FLAGS_product -fsanitize=fuzzer-no-link)
endif()
# Tests are not worth optimising, and build in half the time.
set(SPILLWAY_FLAGS_test -O0 -DSPILLWAY_TEST -DGTEST_HAS_PTHREAD=1)
file(MAKE_DIRECTORY ${SPILLWAY_GENERATED})
add_custom_target(generated)
add_custom_target(benchmarks)
add_custom_target(unit_tests)

# CMake's own precompiled headers name the build folder, which stops ccache from sharing objects
# between checkouts. This one is identified by a checksum of what went into it.
function(spillway_precompile kind)
  set(header ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)
  set(pch ${PROJECT_BINARY_DIR}/${kind}.pch)
  get_directory_property(options COMPILE_OPTIONS)
  add_custom_command(OUTPUT ${pch} DEPFILE ${pch}.d VERBATIM
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fPIC ${options} ${SPILLWAY_FLAGS_${kind}}
            -fpch-instantiate-templates -Xclang -fno-pch-timestamp -MD -MF ${pch}.d
            -x c++-header ${header} -o ${pch}
    COMMAND sh -c "grep -o '/usr/[^ ]*' $0.d | xargs cat $1 | sha256sum >$0.sum" ${pch} ${header})
  add_custom_target(pch_${kind} DEPENDS ${pch})
endfunction()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  set(SPILLWAY_PCH OFF)
endif()
if(SPILLWAY_PCH)
  spillway_precompile(product)
  spillway_precompile(test)
endif()

macro(spillway_arguments)
  cmake_parse_arguments(arg "" "TIER;TIMEOUT" "DEPS" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE "/" "_" target ${folder})
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
endmacro()

function(spillway_configure target kind)
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "${SPILLWAY_LAUNCHER}")
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${SPILLWAY_GENERATED}>)
  target_compile_options(${target} PRIVATE ${SPILLWAY_FLAGS_${kind}})
  target_link_libraries(${target} PUBLIC ${SPILLWAY_ABSL} Threads::Threads ${ARGN})
  get_target_property(type ${target} TYPE)
  if(SPILLWAY_SANITIZE AND type STREQUAL "EXECUTABLE")
    target_link_libraries(${target} PRIVATE test_sanitize)
  endif()
  if(SPILLWAY_PCH)
    target_compile_options(${target} PRIVATE -fPIC
                           "SHELL:-include-pch ${PROJECT_BINARY_DIR}/${kind}.pch")
    add_dependencies(${target} pch_${kind})
  endif()
endfunction()

# A library. Under test/ it is a support library, and links GoogleTest.
function(spillway_library)
  spillway_arguments(${ARGN})
  add_library(${target} STATIC ${sources})
  if(folder MATCHES "^test/")
    spillway_configure(${target} test GTest::gmock ${arg_DEPS})
  else()
    spillway_configure(${target} product ${arg_DEPS})
    set_property(GLOBAL APPEND PROPERTY SPILLWAY_LIBRARIES ${target})
  endif()
endfunction()

# Messages, and gRPC stubs for the files that declare a service.
function(spillway_proto)
  spillway_arguments(${ARGN})
  file(GLOB protos CONFIGURE_DEPENDS *.proto)
  foreach(proto IN LISTS protos)
    get_filename_component(stem ${proto} NAME_WE)
    set(base ${SPILLWAY_GENERATED}/${folder}/${stem})
    set(outputs ${base}.pb.cc ${base}.pb.h)
    set(flags --cpp_out=${SPILLWAY_GENERATED})
    file(STRINGS ${proto} services REGEX "^service ")
    if(services)
      list(APPEND outputs ${base}.grpc.pb.cc ${base}.grpc.pb.h)
      list(APPEND flags --grpc_out=${SPILLWAY_GENERATED} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
      list(APPEND arg_DEPS PkgConfig::GRPC)
    endif()
    add_custom_command(OUTPUT ${outputs} DEPENDS ${proto}
                       COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} ${flags} ${proto})
    list(APPEND sources ${outputs})
  endforeach()
  add_custom_target(${target}_sources DEPENDS ${sources})
  add_dependencies(generated ${target}_sources)
  add_library(${target} STATIC ${sources})
  add_dependencies(${target} ${target}_sources)
  spillway_configure(${target} product protobuf::libprotobuf ${arg_DEPS})
  target_compile_options(${target} PRIVATE ${SPILLWAY_FLAGS_proto})
endfunction()

# One test program. TIER is unit (the default), guest or lab. A unit test gets GoogleTest's main;
# the others bring their own, from their support library.
function(spillway_test)
  spillway_arguments(${ARGN})
  if(NOT arg_TIER)
    set(arg_TIER unit)
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 1200)
  endif()
  add_executable(${target} ${sources})
  spillway_configure(${target} test ${arg_DEPS} test_support)
  if(arg_TIER STREQUAL "unit")
    target_link_libraries(${target} PUBLIC GTest::gmock_main)
    add_dependencies(unit_tests ${target})
  else()
    add_dependencies(${target} spillway)
  endif()
  add_test(NAME ${target} COMMAND ${target} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${target} PROPERTIES LABELS ${arg_TIER} TIMEOUT ${arg_TIMEOUT}
                                            COST ${arg_TIMEOUT} SKIP_RETURN_CODE 77)
endfunction()

# One optimised benchmark program with its own main. `make bench` runs every one.
function(spillway_benchmark)
  spillway_arguments(${ARGN})
  add_executable(${target} EXCLUDE_FROM_ALL ${sources})
  spillway_configure(${target} product ${arg_DEPS} test_support)
  add_dependencies(benchmarks ${target} spillway)
endfunction()
