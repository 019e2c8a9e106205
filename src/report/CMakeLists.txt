target_sources(drover_batch PRIVATE
  attempts_csv.cpp
  evidence.cpp
  findings.cpp
  idle_sampler.cpp
  summary.cpp
  tally.cpp
  wording.cpp
)
