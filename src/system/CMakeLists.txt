target_sources(drover_batch PRIVATE subprocess.cpp)
