cmake_minimum_required(VERSION 3.25)
project(SoftLimit LANGUAGES CXX)

find_package(Spillway REQUIRED)

add_executable(soft-limit main.cc)
target_link_libraries(soft-limit Spillway::sdk)

find_package(GTest)
if(GTest_FOUND)
  enable_testing()
  add_executable(soft-limit-test soft_limit_test.cc)
  target_link_libraries(soft-limit-test Spillway::sdk GTest::gtest_main)
  add_test(NAME soft-limit COMMAND soft-limit-test WORKING_DIRECTORY ${Spillway_CAPTURES})
endif()
