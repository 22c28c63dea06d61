// What a plugin with hidden symbols offers its host. It works on the host's threads and schedulers.
#pragma once

#include <cstddef>

#include "plugin.hpp"

struct Visitor {
  int (*run_continuation)();  // Returns 7.
  int (*simulate)();          // The same, on a simulated scheduler of its own.
  std::size_t (*count_objects)(const activo::Scheduler& scheduler);
  // Returns how many of three jobs a processor has completed.
  std::size_t (*process)(activo::Scheduler& simulation);
  // Stops a processor in a call on the object that its job needs. Returns how many jobs are left.
  std::size_t (*stop_in_call)(activo::Scheduler& scheduler, const activo::Proxy<Counter>& counter);
};
