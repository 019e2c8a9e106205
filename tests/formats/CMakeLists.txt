drover_add_test(formats_test LIBRARIES drover::batch ZLIB::ZLIB SOURCES
  file_test.cpp
  swf_test.cpp
  units_test.cpp
  wfformat_test.cpp
  workload_file_test.cpp
)
drover_skip_optimization(formats_test)
