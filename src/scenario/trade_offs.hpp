// Compares the rows of a sweep: their figures over repeated runs, and which of them no other beats.
#pragma once

#include <drover/sweep.hpp>

namespace drover::detail {

/// Fills in the figures from the runs.
void work_out_figures(SweepRow& row);

/// What rows are compared by as their cost: the price if any has one, and otherwise node-hours.
[[nodiscard]] SweepRow::Figure SweepRow::*expense_of(std::span<const SweepRow> rows);

/// Whether `figure` is lower by more than rounding could explain.
[[nodiscard]] bool is_clearly_less(double figure, double other);

void mark_best(std::span<SweepRow> rows);

}  // namespace drover::detail
