cmake_minimum_required(VERSION 3.22)
project(first CXX)

find_package(warmpool REQUIRED)
add_executable(first first.cpp)
target_link_libraries(first PRIVATE warmpool::warmpool)
