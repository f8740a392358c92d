# A user's project, built against an installed kiln.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

find_package(kiln REQUIRED)
add_executable(user user.cpp)
target_link_libraries(user PRIVATE kiln::kiln)
