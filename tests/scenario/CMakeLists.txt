drover_add_test(scenario_test LIBRARIES test_sandbox test_support SOURCES
  replay_test.cpp
  setting_test.cpp
  sweep_test.cpp
)
drover_skip_optimization(scenario_test)
