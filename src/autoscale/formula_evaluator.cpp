// Runs a program: one function for each instruction, then the decision and the results string.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "autoscale/formula_program.hpp"
#include "text/wording.hpp"

namespace drover::detail::formula {
namespace {

class Evaluator {
 public:
  Evaluator(const FormulaProgram& program, const FormulaInputs& inputs)
      : program_(program), evaluation_(inputs), variables_(program.variables.size()) {
    stack_.reserve(usual_depth);
    reset_service_variables();
  }

  FormulaDecision decide() {
    FormulaDecision decision;
    try {
      while (next_ < program_.code.size()) {
        const Instruction& instruction = program_.code[next_++];
        at_ = instruction.at;
        std::visit([this](const auto& action) { this->execute(action); }, instruction.action);
      }
      check_targets();
    } catch (Failure& failure) {
      decision.error = {failure.kind, at_.line, at_.column, std::move(failure.cause),
                        std::move(failure.hint)};
      reset_service_variables();
    }
    decision.target_dedicated_nodes = whole_nodes(Target::dedicated);
    decision.target_low_priority_nodes = whole_nodes(Target::low_priority);
    decision.deallocation = deallocation_;
    decision.outlook = evaluation_.outlook();
    return decision;
  }

  std::string results() {
    std::string text =
        fmt::format("{}={};{}={};{}={}", target_names[0], whole_nodes(Target::dedicated), target_names[1],
                    whole_nodes(Target::low_priority), deallocation_name, to_string(deallocation_));
    std::vector<std::pair<std::string_view, const Operand*>> assigned;
    for (std::size_t slot = 0; slot < variables_.size(); ++slot) {
      if (variables_[slot]) assigned.emplace_back(program_.variables[slot], &*variables_[slot]);
    }
    std::ranges::sort(assigned);
    for (const auto& [name, value] : assigned) text += fmt::format(";{}={}", name, evaluation_.text(*value));
    return text;
  }

 private:
  static constexpr std::size_t usual_depth = 16;

  struct TargetState {
    double nodes = 0;
    bool set_by_full_name = false;
    Position set_at{};
  };

  void reset_service_variables() {
    state_of(Target::dedicated) = {static_cast<double>(evaluation_.inputs().target_dedicated_nodes)};
    state_of(Target::low_priority) = {static_cast<double>(evaluation_.inputs().target_low_priority_nodes)};
    deallocation_ = Deallocation::requeue;
  }

  TargetState& state_of(Target target) { return targets_.at(static_cast<std::size_t>(target)); }

  void check_targets() {
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      if (std::isfinite(targets_.at(i).nodes)) continue;
      at_ = targets_.at(i).set_at;
      throw Failure{fmt::format("{} is {}, which is not a number of nodes", target_names.at(i),
                                evaluation_.text({targets_.at(i).nodes})),
                    "look for a division by zero"};
    }
  }

  std::uint32_t whole_nodes(Target target) {
    constexpr double most = std::numeric_limits<std::uint32_t>::max();
    return static_cast<std::uint32_t>(std::clamp(state_of(target).nodes, 0.0, most));
  }

  Operand pop() {
    const Operand top = stack_.back();
    stack_.pop_back();
    return top;
  }
  bool pop_condition() { return required_double(pop(), "A condition") != 0; }

  [[noreturn]] void refuse_undefined(std::string_view name) const {
    std::vector<std::string_view> known;
    for (std::size_t slot = 0; slot < variables_.size(); ++slot) {
      if (variables_[slot]) known.push_back(program_.variables[slot]);
    }
    for (const BuiltIn& built_in : built_ins()) known.push_back(built_in.name);
    throw Failure{fmt::format("Undefined symbol: {}", name), suggestion(name, known)};
  }

  void execute(const step::Load<Operand>& load) { stack_.push_back(load.source); }
  void execute(step::Load<TargetName> load) { stack_.push_back({state_of(load.source.target).nodes}); }
  void execute(step::Load<DeallocationName>) { stack_.push_back({to_string(deallocation_)}); }
  void execute(step::Load<Metric> load) { stack_.push_back({present_value(load.source, evaluation_)}); }
  void execute(step::Load<VariableSlot> load) {
    const auto slot = static_cast<std::size_t>(load.source);
    if (!variables_[slot]) refuse_undefined(program_.variables[slot]);
    stack_.push_back(*variables_[slot]);
  }

  void execute(step::Store<VariableSlot> store) {
    Operand value = pop();
    // The results string lists each variable in full, so each pays for its own elements.
    if (const auto* shared = value.as<Vector>()) {
      const Vector own = evaluation_.make_vector(shared->size);
      std::ranges::copy(evaluation_.elements(*shared), evaluation_.elements(own).begin());
      value = {own};
    }
    variables_[static_cast<std::size_t>(store.destination)] = value;
  }
  void execute(step::Store<TargetName> store) {
    const auto [target, alias] = store.destination;
    const double nodes = required_double(pop(), target_names.at(static_cast<std::size_t>(target)));
    if (!alias || !state_of(target).set_by_full_name) state_of(target) = {nodes, !alias, at_};
  }
  void execute(step::Store<DeallocationName>) {
    const Operand value = pop();
    const auto* word = value.as<std::string_view>();
    const auto known = std::ranges::find(deallocation_words, word != nullptr ? *word : "");
    if (known == deallocation_words.end()) {
      throw Failure{
          fmt::format("{} must be one of {}", deallocation_name, fmt::join(deallocation_words, ", "))};
    }
    deallocation_ = static_cast<Deallocation>(known - deallocation_words.begin());
  }

  void execute(step::Discard) { stack_.pop_back(); }
  void execute(step::Negate) { stack_.back() = negated(stack_.back()); }
  void execute(step::Not) { stack_.push_back({pop_condition() ? 0.0 : 1.0}); }
  void execute(TimeMember member) { stack_.back() = member_of(stack_.back(), member, evaluation_); }
  void execute(Operator op) {
    const Operand right = pop();
    stack_.back() = operate(op, stack_.back(), right, evaluation_);
  }

  template <class Callee, class... Receiver>
  void call(const Callee& callee, std::size_t argument_count, Receiver... receiver) {
    const Arguments arguments = Arguments(stack_).last(argument_count);
    const std::optional<Operand> result = callee.call(receiver..., arguments, evaluation_);
    if (!result) refuse_arguments(callee.name, arguments, callee.usage);
    stack_.resize(stack_.size() - argument_count);
    stack_.push_back(*result);
  }
  void execute(const step::Call& site) { call(*site.function, site.arguments); }
  void execute(const step::CallMethod& site) { call(*site.method, site.arguments, site.metric); }

  void execute(step::Jump jump) {
    using enum step::Jump::When;
    if (jump.when == always || pop_condition() == (jump.when == if_true)) next_ = jump.to;
  }
  void execute(step::Stop) { next_ = program_.code.size(); }
  [[noreturn]] static void execute(const step::Fail& fail) { throw Failure(fail.failure); }

  const FormulaProgram& program_;
  Evaluation evaluation_;
  std::vector<std::optional<Operand>> variables_;
  std::array<TargetState, 2> targets_{};
  Deallocation deallocation_ = Deallocation::requeue;
  std::vector<Operand> stack_;
  std::size_t next_ = 0;
  Position at_;
};

}  // namespace
}  // namespace drover::detail::formula

drover::FormulaDecision drover::detail::FormulaProgram::run(const FormulaInputs& inputs,
                                                            std::string* results) const {
  formula::Evaluator evaluator(*this, inputs);
  FormulaDecision decision = evaluator.decide();
  if (results != nullptr) *results = evaluator.results();
  return decision;
}
