# What lasts from one process to the next. Each case of the script is a test.
add_executable(stored_user user.cpp)
target_include_directories(stored_user PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(stored_user PRIVATE kiln::kiln)
target_compile_options(stored_user PRIVATE -O0)

set(script ${CMAKE_CURRENT_SOURCE_DIR}/cases.sh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
file(STRINGS ${script} cases REGEX "^case_")
foreach(case IN LISTS cases)
    string(REGEX MATCH "^case_([a-z_]+)" function "${case}")
    add_test(NAME stored.${CMAKE_MATCH_1}
             COMMAND ${script} ${function} $<TARGET_FILE:stored_user> $<TARGET_FILE:kiln_command> $<TARGET_FILE:kiln>)
endforeach()
