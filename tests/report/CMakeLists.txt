drover_add_test(report_test LIBRARIES test_support SOURCES findings_test.cpp report_test.cpp)
drover_skip_optimization(report_test)

foreach(name page_test browser_test)
  add_test(NAME report_${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
  set_tests_properties(report_${name} PROPERTIES ENVIRONMENT DROVER=$<TARGET_FILE:drover_command> TIMEOUT 300)
endforeach()
set_tests_properties(report_browser_test PROPERTIES LABELS heavy)
