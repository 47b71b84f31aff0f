# Optimised like the product, since the twin plays tens of thousands of scenes.
spillway_arguments()
add_library(${target} STATIC ${sources})
spillway_configure(${target} product plugins_memory_pressure)
