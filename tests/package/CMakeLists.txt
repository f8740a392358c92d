# A user's project, built against an installed kiln, or with one that it fetches.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(KILN_GIT_URL)
    include(FetchContent)
    FetchContent_Declare(kiln GIT_REPOSITORY ${KILN_GIT_URL} GIT_TAG main)
    FetchContent_MakeAvailable(kiln)
else()
    find_package(kiln REQUIRED)
endif()
add_executable(user user.cpp)
target_link_libraries(user PRIVATE kiln::kiln)
