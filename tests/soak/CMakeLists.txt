# CTest soaks for a moment. scripts/soak does so for ten minutes.
drover_add_program(dispatcher_soak SOURCES dispatcher_soak.cpp LIBRARIES drover)
add_test(NAME dispatcher_soak COMMAND dispatcher_soak 2)
set_tests_properties(dispatcher_soak PROPERTIES TIMEOUT 300)
