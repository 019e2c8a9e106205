drover_add_program(hundred_jobs SOURCES hundred_jobs.cpp LIBRARIES drover::drover)
drover_add_program(checksum_tree SOURCES checksum_tree.cpp LIBRARIES drover::drover)
drover_add_program(host_loop SOURCES host_loop.cpp LIBRARIES drover::drover)
