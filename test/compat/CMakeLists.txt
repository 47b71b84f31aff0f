spillway_test(DEPS test_compat_fixtures)
add_dependencies(test_compat spillway)

# Each release's plugin, against today's SDK. It may use what has since been deprecated.
file(GLOB plugins CONFIGURE_DEPENDS releases/*/plugin.cc)
foreach(plugin IN LISTS plugins)
  cmake_path(GET plugin PARENT_PATH folder)
  cmake_path(GET folder FILENAME release)
  add_executable(test_compat_plugin_${release} ${plugin})
  spillway_configure(test_compat_plugin_${release} test sdk_server sdk_testing)
  target_compile_options(test_compat_plugin_${release} PRIVATE -w)
  add_dependencies(test_compat test_compat_plugin_${release})
endforeach()
