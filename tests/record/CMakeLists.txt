drover_add_test(record_tests LIBRARIES test_sandbox SOURCES
  damage_test.cpp
  format_test.cpp
  looking_test.cpp
  overview_test.cpp
  resume_test.cpp
)
target_compile_definitions(record_tests PRIVATE DROVER_RECORD_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
drover_skip_optimization(record_tests)
