add_executable(tour tour.cpp)
target_link_libraries(tour PRIVATE kiln::kiln)
