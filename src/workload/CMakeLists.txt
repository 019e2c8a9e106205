target_sources(drover_batch PRIVATE end_rules.cpp job_graph.cpp plan.cpp pool_rules.cpp retry_rule.cpp step_rules.cpp)
