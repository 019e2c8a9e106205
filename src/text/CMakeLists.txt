target_sources(drover_batch PRIVATE shell_words.cpp units.cpp wording.cpp)
