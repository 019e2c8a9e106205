// An MPI program that can give its answer only if all its ranks reach each other.
#pragma once

#include <string_view>

namespace drover::test {

inline constexpr std::string_view mpi_sum_program = R"(
#include <mpi.h>
#include <stdio.h>
int main(int argc, char** argv) {
  int rank, size, sum;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%d ranks, sum %d\n", size, sum);
  return MPI_Finalize();
})";

}  // namespace drover::test
