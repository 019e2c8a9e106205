find_package(CLI11 REQUIRED)

drover_add_program(drover_command LIBRARIES drover::batch CLI11::CLI11 fmt::fmt SOURCES
  main.cpp
  flags.cpp
  agent.cpp
  cancel.cpp
  convert.cpp
  interrupts.cpp
  jobs.cpp
  logs.cpp
  looking.cpp
  node_flags.cpp
  report.cpp
  output_files.cpp
  run.cpp
  run_summary.cpp
  runs.cpp
  tasks.cpp
  why.cpp
  simulate.cpp
  formula.cpp
  load.cpp
)
set_target_properties(drover_command PROPERTIES OUTPUT_NAME drover)
target_compile_definitions(drover_command PRIVATE DROVER_VERSION="${PROJECT_VERSION}")
drover_use_mimalloc(drover_command)
# CLI11 runs once, and takes far longer to optimize than to run.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
