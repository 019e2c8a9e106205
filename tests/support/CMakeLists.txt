add_library(test_support STATIC attempt_checker.cpp attempt_rows.cpp node_checker.cpp)
drover_configure_target(test_support)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_support PUBLIC drover::batch PRIVATE fmt::fmt)
