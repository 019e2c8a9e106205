drover_add_test(simulate_test LIBRARIES test_support fmt::fmt SOURCES
  calendar_test.cpp
  checker_test.cpp
  conformance_test.cpp
  cpu_sharing_test.cpp
  elastic_test.cpp
  property_test.cpp
  simulation_test.cpp
)
drover_skip_optimization(simulate_test)
