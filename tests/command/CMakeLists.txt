foreach(name command_test completion_test)
  add_test(NAME ${name} COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT DROVER=$<TARGET_FILE:drover_command> TIMEOUT 300)
endforeach()
