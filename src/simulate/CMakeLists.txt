target_sources(drover_batch PRIVATE fleet.cpp simulation.cpp)
