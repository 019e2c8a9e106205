drover_add_test(formats_test LIBRARIES test_support fmt::fmt ZLIB::ZLIB SOURCES
  azure_test.cpp
  file_test.cpp
  google_batch_test.cpp
  swf_test.cpp
  units_test.cpp
  wfformat_test.cpp
  workload_file_test.cpp
)
drover_skip_optimization(formats_test)

# The first python3 on the path may not be the one that has Debian's modules.
function(has_schema_modules result python)
  execute_process(COMMAND ${python} -c "import jsonschema, yaml" RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(DROVER_SCHEMA_PYTHON python3 VALIDATOR has_schema_modules REQUIRED)
add_test(NAME schema_test COMMAND ${DROVER_SCHEMA_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/schema_test.py)
set_tests_properties(schema_test PROPERTIES ENVIRONMENT DROVER=$<TARGET_FILE:drover_command> TIMEOUT 300)

add_test(NAME samples_test COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/samples_test.py)
set_tests_properties(samples_test PROPERTIES ENVIRONMENT DROVER=$<TARGET_FILE:drover_command> TIMEOUT 300)
