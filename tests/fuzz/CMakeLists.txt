# drover_add_fuzzer(NAME PARTS regex... [CORPORA folder...]): NAME_fuzzer, from NAME_fuzzer.cpp and the inputs
# in corpus/NAME, or in each of CORPORA.
#
# With DROVER_FUZZ it is a libFuzzer program, built of only those library sources whose path below src/
# starts with one of PARTS. In any other build it is a test that replays the corpus.
function(drover_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" "PARTS;CORPORA")
  set(target ${name}_fuzzer)
  if(NOT DROVER_FUZZ)
    drover_add_program(${target} SOURCES ${target}.cpp replay.cpp LIBRARIES drover::batch fmt::fmt)
    drover_skip_optimization(${target})
    if(NOT fuzzer_CORPORA)
      set(fuzzer_CORPORA ${name})
    endif()
    foreach(corpus ${fuzzer_CORPORA})
      add_test(NAME ${corpus}_corpus_test COMMAND ${target} ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${corpus})
      set_tests_properties(${corpus}_corpus_test PROPERTIES TIMEOUT 300)
    endforeach()
    return()
  endif()

  get_target_property(core_sources drover SOURCES)
  get_target_property(sources drover_batch SOURCES)
  list(APPEND sources ${core_sources})
  list(JOIN fuzzer_PARTS "|" parts)
  list(FILTER sources INCLUDE REGEX "/src/(${parts})")
  get_target_property(libraries drover_batch LINK_LIBRARIES)
  list(REMOVE_ITEM libraries drover)

  drover_add_program(${target} SOURCES ${target}.cpp ${sources} LIBRARIES ${libraries})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS DROVER_FUZZING)
  # What only unreached functions call need not be among the parts.
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer -ffunction-sections)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer LINKER:--gc-sections)
endfunction()

drover_add_fuzzer(formula PARTS autoscale/formula text/)
drover_add_fuzzer(reader PARTS formats/ text/ "scheduler/(values|memory)" autoscale/formula
                         CORPORA workload swf wfformat azure google sizes)
