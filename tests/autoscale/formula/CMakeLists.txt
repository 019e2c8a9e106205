drover_add_test(formula_test LIBRARIES drover::batch SOURCES formula_test.cpp)
drover_skip_optimization(formula_test)

foreach(part command conformance)
  add_test(NAME formula_${part}_test COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.py)
  set_tests_properties(formula_${part}_test PROPERTIES ENVIRONMENT DROVER=$<TARGET_FILE:drover_command>
                                                       SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
