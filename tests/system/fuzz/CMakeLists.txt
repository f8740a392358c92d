# libFuzzer is guided by the readers' own files. In the tests each fuzzer makes a short, seeded run.
foreach(reader core/device cache/disk_cache cache/stored_kernel cache/bundle array/npy_header)
    set_source_files_properties(${PROJECT_SOURCE_DIR}/runtime/${reader}.cpp TARGET_DIRECTORY kiln
                                PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link SKIP_PRECOMPILE_HEADERS ON)
endforeach()
add_executable(fuzz_readers readers.cpp)
target_include_directories(fuzz_readers PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz_readers PRIVATE kiln::kiln)
target_compile_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
add_test(NAME fuzz COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:fuzz_readers> -seed=1 -runs=10000)
set_tests_properties(fuzz PROPERTIES LABELS fuzz)
