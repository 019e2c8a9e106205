target_sources(drover_batch PRIVATE
  formula.cpp
  formula_evaluator.cpp
  formula_functions.cpp
  formula_lexer.cpp
  formula_names.cpp
  formula_operators.cpp
  formula_parser.cpp
  formula_samples.cpp
  formula_time.cpp
  formula_value.cpp
)
