# Writes each block of C++ in the manual to a file of its own, such as arrays_3.inc. It is done while CMake configures,
# because the linter needs them and builds nothing.
set(snippets ${CMAKE_CURRENT_BINARY_DIR}/snippets)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages} ${CMAKE_CURRENT_LIST_DIR}/extract.sh)
execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/extract.sh ${snippets}.new ${pages} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_COMMAND} -E make_directory ${snippets})
file(GLOB extracted ${snippets}.new/*)
execute_process(COMMAND ${CMAKE_COMMAND} -E copy_if_different ${extracted} ${snippets} COMMAND_ERROR_IS_FATAL ANY)
