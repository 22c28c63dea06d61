// What a Processor, its dispatcher and its handlers share. Any thread may use it.
#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <utility>

#include "activo/mq/detail/client/core.hpp"
#include "activo/mq/detail/processor/handler_run.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

struct Controls {
  Controls(std::string own_name, Handler handle, SchedulerView of_handlers,
           SchedulerView of_dispatcher)
      : name(std::move(own_name)),
        handler(std::move(handle)),
        handlers(std::move(of_handlers)),
        clock(std::move(of_dispatcher)) {}

  bool may_start() const noexcept { return !paused && !must_stop(); }
  bool must_stop() const noexcept { return stopping || handlers.is_stopping(); }

  const std::string name;  // Of the dispatcher and the handlers' objects, and of no others.
  const Handler handler;
  const SchedulerView handlers;  // Where they run.
  const SchedulerView clock;     // Where the dispatcher runs.
  std::atomic<std::size_t> concurrency{0};
  std::atomic<bool> paused{false};
  std::atomic<bool> stopping{false};
  std::atomic<Clock::time_point> cancel_at{never};  // When stop_for() wants running work cancelled.
  Promise<bool> given_back{};                       // What stop_for() returns.
  Promise<void> stopped{};
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
