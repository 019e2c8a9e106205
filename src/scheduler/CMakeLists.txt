target_sources(drover PRIVATE task_ledger.cpp index_set.cpp each_gate.cpp values.cpp amount.cpp share_tree.cpp explain.cpp wait_reason.cpp)
