find_package(CLI11 REQUIRED)

add_executable(kiln_command kiln.cpp speed.cpp)
set_target_properties(kiln_command PROPERTIES OUTPUT_NAME kiln INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
target_include_directories(kiln_command PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(kiln_command PRIVATE KILN_VERSION="${PROJECT_VERSION}")
target_link_libraries(kiln_command PRIVATE kiln::kiln CLI11::CLI11 fmt::fmt)
install(TARGETS kiln_command)
