// All of drover::drover.
#pragma once

#include <drover/dispatcher.hpp>
#include <drover/scheduler.hpp>
