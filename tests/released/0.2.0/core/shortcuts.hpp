// What the checks of the core share. They run on simulated schedulers, so each order is exact.
#pragma once

#include <exception>
#include <string>
#include <type_traits>
#include <vector>

#include "../../0.1.0/core/log.hpp"

namespace released::v0_2 {

using activo::Future, activo::ObjectOptions, activo::Priority, activo::Proxy, activo::Shutdown;
using activo::with;

struct Simulation {
  Simulation() {
    scheduler.on_error([this](const std::exception_ptr& error) { errors.push_back(error); });
  }

  Proxy<Log> make_log(const ObjectOptions& options = {}) {
    return activo::make_active<Log>(scheduler, options);
  }

  // Runs all that can run now.
  void settle() { scheduler.advance(0s); }

  std::vector<std::exception_ptr> errors;
  activo::Scheduler scheduler{activo::simulated};
};

template <class T>
bool is_cancelled(const Future<T>& future) {
  return future.state() == activo::FutureState::cancelled;
}

template <class T>
bool has_succeeded(const Future<T>& future) {
  return future.state() == activo::FutureState::succeeded;
}

// The step of a task that adds a letter three times, with a pause after each of the first two.
struct ThreeSteps {
  activo::Step<void> operator()(Log& log, activo::StepContext& /*step*/) {
    log.add(letter);
    if (++taken == 3) return activo::done();
    return activo::more_after(pause);
  }

  char letter = 's';
  std::chrono::seconds pause{1};
  int taken = 0;
};

}  // namespace released::v0_2
