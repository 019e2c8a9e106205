# CTest soaks for a moment. scripts/soak does so for ten minutes.
drover_add_program(dispatcher_soak SOURCES dispatcher_soak.cpp LIBRARIES drover)
add_test(NAME dispatcher_soak COMMAND dispatcher_soak 2)
set_tests_properties(dispatcher_soak PROPERTIES TIMEOUT 300)

if(DROVER_BUILD_BATCH)
  add_test(NAME run_soak COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run_soak.py $<TARGET_FILE:drover_command> 5)
  set_tests_properties(run_soak PROPERTIES TIMEOUT 300)
endif()
