drover_add_test(load_test LIBRARIES drover::batch SOURCES load_test.cpp)
drover_skip_optimization(load_test)
