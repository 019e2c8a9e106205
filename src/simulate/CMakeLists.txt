target_sources(drover_batch PRIVATE cpu_sharing.cpp fleet.cpp input_notes.cpp simulation.cpp)
