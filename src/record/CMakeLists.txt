target_sources(drover_batch PRIVATE
  control.cpp
  damage.cpp
  database.cpp
  format.cpp
  output_log.cpp
  record_writer.cpp
  run_folder.cpp
  run_overview.cpp
  run_record.cpp
  run_watch.cpp
  stored_workload.cpp
  task_walk.cpp
)
target_link_libraries(drover_batch PRIVATE SQLite::SQLite3 ZLIB::ZLIB)
set_source_files_properties(record_writer.cpp TARGET_DIRECTORY drover_batch
                            PROPERTIES COMPILE_DEFINITIONS DROVER_VERSION="${PROJECT_VERSION}")
