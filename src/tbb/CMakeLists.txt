find_package(TBB REQUIRED)

drover_add_library(drover_tbb)
target_sources(drover_tbb PRIVATE arena_executor.cpp)
target_link_libraries(drover_tbb PUBLIC drover TBB::tbb)
