drover_add_test(tbb_test SOURCES arena_test.cpp LIBRARIES drover::tbb)

# oneTBB counts the CPUs once, so the whole process must start on one: the first that it may use.
add_test(NAME tbb_test_on_one_cpu
         COMMAND sh -c [[exec taskset -c "$(taskset -cp $$ | sed -E 's/.*: ([0-9]+).*/\1/')" "$0"]]
                 $<TARGET_FILE:tbb_test>)
set_tests_properties(tbb_test_on_one_cpu PROPERTIES TIMEOUT 300)
