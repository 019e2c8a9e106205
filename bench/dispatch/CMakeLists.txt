drover_add_benchmark(dispatch SOURCES bare_pool.cpp drover.cpp onetbb.cpp start.cpp taskflow.cpp work.cpp
                              LIBRARIES drover::drover bench_peers)
