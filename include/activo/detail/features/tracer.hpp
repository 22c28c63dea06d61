// What a Trace records. It is the scheduler's observer, so it is called under the locks of several
// queues at once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "activo/detail/features/ids.hpp"
#include "activo/detail/seams/object.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// One message: when it was sent, started and ended.
struct Span {
  std::string name;
  std::size_t worker = 0;
  Priority priority = Priority::normal;
  FutureState outcome = FutureState::pending;
  Clock::time_point sent;
  Clock::time_point started = never;
  Clock::time_point ended = never;
};

class Tracer final : public Feature {
 public:
  Tracer(const Host& host, std::size_t capacity)
      : Feature(trace_id, hears_sent | hears_turn | hears_end), host_(host), capacity_(capacity) {}

  // Those that have ended, and then those that are running or waiting. Any thread may call this.
  std::vector<Span> spans() const {
    const std::lock_guard lock{mutex_};
    std::vector<Span> oldest_first = spans_;
    std::rotate(oldest_first.begin(), oldest_first.begin() + static_cast<std::ptrdiff_t>(oldest_),
                oldest_first.end());
    const auto ended = static_cast<std::ptrdiff_t>(oldest_first.size());
    for (const auto& [turn, span] : running_) oldest_first.push_back(span);
    for (const auto& [message, span] : waiting_) oldest_first.push_back(span);
    std::sort(oldest_first.begin() + ended, oldest_first.end(),
              [](const Span& a, const Span& b) { return a.sent < b.sent; });
    return oldest_first;
  }

 private:
  // Without memory, the trace has a gap.
  template <class Change>
  void change(Change make) noexcept try {
    const std::lock_guard lock{mutex_};
    make();
  } catch (const std::bad_alloc&) {
  }

  void on_sent(Message& message) noexcept override {
    change([&] {
      waiting_[&message] = {message.object->name(), 0, message.priority, FutureState::pending,
                            host_.now()};
    });
  }

  void on_turn(Home& /*home*/, Turn& turn) noexcept override {
    change([&] {
      if (std::optional<Span> span = begin(*turn.message))
        (running_[&turn] = std::move(*span)).worker = turn.context->worker;
    });
  }

  void after_turn(Home& /*home*/, const Turn* turn, Ran ran) noexcept override {
    change([&] {
      auto span = running_.extract(turn);
      if (span && ran.then() == Ran::Then::declined) {
        Span& again = waiting_[turn->message] = span.mapped();
        again.started = never;
        again.outcome = FutureState::pending;
      }
      if (span && ran.outcome() != FutureState::pending)
        record(std::move(span.mapped()), ran.outcome());
    });
  }

  // A message that still waits here is leaving without a turn.
  void on_leave(Home& /*home*/, Message& message, bool /*starts*/) noexcept override {
    change([&] {
      std::optional<Span> span = begin(message);
      if (span)
        record(std::move(*span), message.info().deadline <= host_.now() ? FutureState::failed
                                                                        : FutureState::cancelled);
    });
  }

  // Returns nothing if the message was sent before the trace began.
  std::optional<Span> begin(const Message& message) {
    const auto sent = waiting_.extract(&message);
    if (!sent) return std::nullopt;
    Span& span = sent.mapped();
    span.priority = message.priority;
    span.outcome = FutureState::running;
    span.started = host_.now();
    return std::move(span);
  }

  void record(Span span, FutureState outcome) {
    span.outcome = outcome;
    span.ended = host_.now();
    if (spans_.size() < capacity_) return spans_.push_back(std::move(span));
    spans_[oldest_] = std::move(span);
    oldest_ = (oldest_ + 1) % capacity_;
  }

  const Host& host_;
  const std::size_t capacity_;
  mutable Mutex mutex_;  // Guards the rest.
  std::unordered_map<const Message*, Span> waiting_;
  std::unordered_map<const Turn*, Span> running_;
  std::vector<Span> spans_;
  std::size_t oldest_ = 0;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
