if(DROVER_BUILD_EXAMPLES)
  add_test(NAME hundred_jobs_example COMMAND hundred_jobs)
  add_test(NAME checksum_tree_example
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/checksum_tree_test.sh $<TARGET_FILE:checksum_tree>)
endif()
