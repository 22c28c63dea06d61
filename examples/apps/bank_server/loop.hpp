// A scheduler that runs on the thread of an io_context, so that no request has to change threads.
#pragma once

#include <chrono>
#include <optional>
#include <system_error>

#include <activo/activo.hpp>
#include <asio.hpp>

namespace bank {

class Loop {
  asio::steady_timer timer_;
  std::optional<activo::Clock::time_point> alarm_;

 public:
  explicit Loop(asio::io_context& io) : timer_(io) {
    scheduler.on_wake([this, &io] { asio::post(io, [this] { drive(); }); });
  }

  activo::Scheduler scheduler{activo::manual};

 private:
  void drive() {
    scheduler.run_for(std::chrono::milliseconds{1});
    // Setting the timer is a system call, and an early alarm does no harm.
    const auto next = scheduler.next_timer();
    if (!next || (alarm_ && *alarm_ <= *next)) return;
    timer_.expires_at(alarm_.emplace(*next));
    timer_.async_wait([this](const std::error_code& cancelled) {
      if (!cancelled) alarm_.reset(), drive();
    });
  }
};

}  // namespace bank
