add_executable(scene_actor main.cc)
target_compile_options(scene_actor PRIVATE -O2)
target_link_options(scene_actor PRIVATE -static)
