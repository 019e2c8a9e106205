drover_add_test(sizer_test LIBRARIES drover::batch SOURCES sizer_test.cpp)
drover_skip_optimization(sizer_test)

add_subdirectory(formula)
