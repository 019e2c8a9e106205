drover_add_test(scheduler_test SOURCES random_test.cpp LIBRARIES drover)
