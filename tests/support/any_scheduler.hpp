// A fixture that runs a test on each kind of scheduler.
#pragma once

#include <exception>
#include <thread>

#include "support/support.hpp"

template <class E, class T>
bool failed_with(const Future<T>& future) {
  try {
    if (future.state() == FutureState::failed) std::rethrow_exception(future.error());
  } catch (const E&) {
    return true;
  } catch (...) {
  }
  return false;
}

template <class T>
bool is_cancelled(const Future<T>& future) {
  return future.state() == FutureState::cancelled;
}

class AnyScheduler {
 public:
  enum class Kind { one_worker, three_workers, by_hand, virtual_time };

  // Waits for the future, and drives the scheduler if nothing else does.
  template <class T>
  Future<T> ended(Future<T> future) {
    while (kind == Kind::by_hand && !future.ready()) {
      if (!scheduler.run_one()) std::this_thread::yield();
    }
    future.wait();
    return future;
  }

  template <class T>
  T result(Future<T> future) {
    return ended(std::move(future)).get();
  }

  Ints items_of(const Proxy<Log>& log) {
    scheduler.wait_idle();
    return result(log.call(&Log::all));
  }

  const Kind kind =
      GENERATE(Kind::one_worker, Kind::three_workers, Kind::by_hand, Kind::virtual_time);
  Scheduler scheduler = make(kind);

 private:
  static Scheduler make(Kind kind) {
    if (kind == Kind::by_hand) return Scheduler{manual};
    if (kind == Kind::virtual_time) return Scheduler{simulated};
    return Scheduler{kind == Kind::one_worker ? 1U : 3U};
  }
};
