drover_add_test(
  scheduler_test
  SOURCES attempts_test.cpp demand_test.cpp jobs_test.cpp looking_test.cpp nodes_test.cpp placement_test.cpp
          random_test.cpp reservation_test.cpp share_tree_test.cpp task_ledger_test.cpp
  LIBRARIES drover)
