target_sources(drover_batch PRIVATE attempts_csv.cpp findings.cpp summary.cpp tally.cpp wording.cpp)
