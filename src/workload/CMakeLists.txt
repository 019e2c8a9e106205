target_sources(drover_batch PRIVATE job_graph.cpp plan.cpp)
