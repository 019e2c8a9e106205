add_test(NAME command_test COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py)
set_tests_properties(command_test PROPERTIES ENVIRONMENT DROVER=$<TARGET_FILE:drover_command> TIMEOUT 300)
