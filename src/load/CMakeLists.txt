target_sources(drover_batch PRIVATE generator.cpp load_report.cpp rate_search.cpp)
