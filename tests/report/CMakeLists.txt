drover_add_test(report_test LIBRARIES drover::batch SOURCES report_test.cpp)
drover_skip_optimization(report_test)
