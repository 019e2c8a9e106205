target_sources(
  drover
  PRIVATE # Shared with the Dispatcher
          amount.cpp each_gate.cpp explain.cpp index_set.cpp share_tree.cpp task_ledger.cpp values.cpp wait_reason.cpp
          # Nodes and requests
          cluster.cpp memory.cpp node_index.cpp planner.cpp shape.cpp
          # What starts next
          attempt.cpp blocked_shapes.cpp forecast.cpp lanes.cpp placer.cpp preemption.cpp quota_claims.cpp
          reservations.cpp shelf.cpp
          # The Scheduler's calls
          attempts.cpp audit.cpp demand.cpp jobs.cpp listing.cpp scheduler.cpp why.cpp)
