# What needs a process of its own: drivers that fail, the end of a program, tight limits and long runs.
foreach(program cuda_faults driver_faults global_buffer long_run surroundings with_a_locale)
    add_executable(${program} ${program}.cpp)
    target_link_libraries(${program} PRIVATE kiln::kiln ${CMAKE_DL_LIBS})
    target_compile_options(${program} PRIVATE -O0)
endforeach()
target_link_libraries(driver_faults PRIVATE OpenCL::OpenCL)

add_library(failing_driver MODULE failing_driver.cpp)
target_compile_features(failing_driver PRIVATE cxx_std_20)
target_link_libraries(failing_driver PRIVATE ${CMAKE_DL_LIBS})

add_library(stand_in_cuda MODULE stand_in_cuda.cpp)
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY stand_in)
target_compile_features(stand_in_cuda PRIVATE cxx_std_20)

add_library(plugin MODULE global_buffer.cpp)
target_link_libraries(plugin PRIVATE kiln::kiln)
target_compile_options(plugin PRIVATE -O0)
add_executable(open_plugin open_plugin.cpp)
target_link_libraries(open_plugin PRIVATE ${CMAKE_DL_LIBS})

add_script_cases(process ${CMAKE_CURRENT_BINARY_DIR} $<TARGET_FILE:kiln_tests>)
set_tests_properties(process.refusals_are_quick_and_small process.out_of_memory_on_the_host_empties_the_pool
                     process.many_kernels_leave_memory_flat process.narrower_instructions_can_be_asked_for
                     process.avx_gives_the_same_results process.each_failed_call_of_cuda_is_an_error
                     process.cuda_is_the_default_and_says_when_its_context_is_ruined PROPERTIES LABELS no_device)
if(NOT KILN_OCLGRIND)
    set_tests_properties(process.the_host_is_refused_under_oclgrind PROPERTIES DISABLED ON)
endif()
set_tests_properties(process.sse_gives_the_same_results PROPERTIES LABELS "no_device;soak")
