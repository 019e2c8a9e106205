target_sources(drover_batch PRIVATE
  agent.cpp
  agent_link.cpp
  channel.cpp
  command_template.cpp
  console.cpp
  descendants.cpp
  input_lines.cpp
  leases.cpp
  local_nodes.cpp
  output_router.cpp
  process_tree.cpp
  progress_bar.cpp
  protocol.cpp
  run.cpp
  run_driver.cpp
  run_jobs.cpp
  shell_scanner.cpp
  slot_keeper.cpp
  steps/step_runner.cpp
  steps/verdict_file.cpp
  task_setting.cpp
  topology.cpp
)
target_link_libraries(drover_batch PRIVATE PkgConfig::hwloc)
