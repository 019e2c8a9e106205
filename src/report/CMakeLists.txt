target_sources(drover_batch PRIVATE attempts_csv.cpp summary.cpp tally.cpp wording.cpp)
