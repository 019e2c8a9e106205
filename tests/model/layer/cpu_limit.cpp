// Takes the place of src/dispatch/cpu_limit.cpp: a scenario says how many CPUs there are.
#include <drover/dispatcher.hpp>

unsigned drover::usable_cpus() { return model::cpus(); }
