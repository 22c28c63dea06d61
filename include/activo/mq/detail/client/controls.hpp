// What a Processor, its dispatcher and its handlers share. Any thread may use it.
#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_set>

#include "activo/mq/detail/client/handler.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class Controls {
 public:
  bool may_start() const noexcept { return !paused && !stopping; }

  // stop() must not wait on one of the processor's own workers. A worker's thread is recorded when
  // it first runs a handler or a step. A coroutine may resume on a worker that has run neither, so
  // the handlers' objects also have a unique name by which they are recognised.
  void note_own_thread() {
    const std::lock_guard lock{mutex_};
    threads_.insert(std::this_thread::get_id());
  }

  bool is_own_thread() {
    const std::lock_guard lock{mutex_};
    return threads_.count(std::this_thread::get_id()) > 0 || this_call::object_name() == name;
  }

  const std::string name = "mq " + std::to_string(random_number() % 1'000'000'000'000);
  Handler handler;
  std::atomic<bool> paused{false};
  std::atomic<bool> stopping{false};
  std::atomic<Clock::time_point> cancel_at{never};  // When stop_for() wants running work cancelled.
  Promise<bool> stopped;                            // What stop_for() returns.
  std::atomic<std::size_t> concurrency{0};

 private:
  std::mutex mutex_;
  std::unordered_set<std::thread::id> threads_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
