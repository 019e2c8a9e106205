target_sources(drover_batch PRIVATE
  document_edit.cpp
  overlay.cpp
  replay.cpp
  scenario.cpp
  sweep.cpp
  sweep_text.cpp
  trade_offs.cpp
  workload_edit.cpp
)
target_link_libraries(drover_batch PRIVATE TBB::tbb)
