find_package(GTest REQUIRED)

# drover_add_test(NAME SOURCES file... LIBRARIES target...): one executable, run by CTest as one test.
function(drover_add_test name)
  drover_add_program(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

add_subdirectory(scheduler)
add_subdirectory(dispatch)
add_subdirectory(model)

if(DROVER_BUILD_TBB)
  add_subdirectory(tbb)
endif()

if(DROVER_BUILD_BATCH)
  add_subdirectory(support)
  add_subdirectory(formats)
  add_subdirectory(report)
  add_subdirectory(simulate)
  add_subdirectory(load)
  add_subdirectory(command)
  add_subdirectory(process)
  add_subdirectory(record)
endif()
