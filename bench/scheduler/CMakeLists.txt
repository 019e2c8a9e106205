drover_add_benchmark(scheduler ALSO_SYSTEM_ALLOCATOR SOURCES allocation.cpp listing.cpp placement.cpp
                     LIBRARIES drover::drover)
