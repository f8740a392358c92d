# What lasts from one process to the next. Each case of the script is a test.
add_executable(stored_user user.cpp)
target_include_directories(stored_user PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(stored_user PRIVATE kiln::kiln)
target_compile_options(stored_user PRIVATE -O0)

add_script_cases(stored $<TARGET_FILE:stored_user> $<TARGET_FILE:kiln_command> $<TARGET_FILE:kiln>)
if(NOT KILN_OCLGRIND)
    set_tests_properties(stored.driver_without_a_cache_gets_its_binary_back PROPERTIES DISABLED ON)
endif()
