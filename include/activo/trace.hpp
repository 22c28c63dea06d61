// Records what a scheduler does, as a Chrome trace that Perfetto opens.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "activo/detail/features/tracer.hpp"
#include "activo/scheduler.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

/// While a Trace lives, it records the wait and the run of each message that is sent, and keeps the
/// newest `capacity` of them. A scheduler has one Trace at a time. Any thread may call write(),
/// also while the scheduler is running.
class Trace {
 public:
  explicit Trace(Scheduler& scheduler, std::size_t capacity = 100'000)
      : port_(scheduler.impl_),
        controls_(scheduler.controls_),
        tracer_(*port_, capacity),
        start_(scheduler.now()) {
    if (capacity == 0)
      throw std::invalid_argument("activo::Trace: the capacity must be at least 1");
    if (!controls_.set_observer(&tracer_))
      throw std::logic_error("activo::Trace: the scheduler has one already");
  }
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace() { controls_.set_observer(nullptr); }

  /// Writes the trace as JSON. Each run is a slice on its worker's track, named after its object,
  /// and each wait is on a track of its own. What is still running or waiting ends at the present.
  void write(std::ostream& out) const {
    constexpr std::array outcomes{"pending",   "running", "suspended",
                                  "succeeded", "failed",  "cancelled"};
    const std::vector<detail::Span> spans = tracer_.spans();
    const Clock::time_point now = port_->now();
    out << R"({"traceEvents":[)";
    const char* separator = "\n";
    if (!port_->label.empty()) {
      out << std::exchange(separator, ",\n")
          << R"({"name":"process_name","ph":"M","pid":1,"args":{"name":")" << escaped(port_->label)
          << R"("}})";
    }
    std::size_t id = 0;
    for (const detail::Span& entry : spans) {
      const std::string head = R"({"name":")" + escaped(entry.name) + R"(","pid":1,"tid":)" +
                               std::to_string(entry.worker + 1);
      const std::string wait = head + R"(,"cat":"wait","id":)" + std::to_string(++id);
      const Clock::time_point started = (std::min)(entry.started, now);
      const std::string args =
          R"(,"args":{"priority":)" + std::to_string(static_cast<int>(entry.priority)) +
          R"(,"wait_us":)" + micros(started - entry.sent) + R"(,"outcome":")" +
          outcomes.at(static_cast<std::size_t>(entry.outcome)) +
          (entry.ended == detail::never ? R"(","unfinished":true}})" : R"("}})");
      out << std::exchange(separator, ",\n") << wait << R"(,"ph":"b","ts":)"
          << micros(entry.sent - start_) << "}," << wait << R"(,"ph":"e","ts":)"
          << micros(started - start_);
      if (entry.started == detail::never) {
        out << args;
      } else {
        out << "}," << head << R"(,"cat":"run","ph":"X","ts":)" << micros(started - start_)
            << R"(,"dur":)" << micros((std::min)(entry.ended, now) - started) << args;
      }
    }
    // A call in flight has no message that waits, so it shows as a count.
    detail::SeenTurns none;
    for (const ObjectStats& object : detail::Census<>::take(controls_, none)) {
      if (object.in_flight == 0) continue;
      out << std::exchange(separator, ",\n") << R"({"name":")" << escaped(object.name)
          << R"(","pid":1,"tid":1,"cat":"in_flight","ph":"i","s":"p","ts":)" << micros(now - start_)
          << R"(,"args":{"in_flight":)" << std::to_string(object.in_flight) << "}}";
    }
    out << "\n]}\n";
  }

 private:
  // Formats a time from integers, so that the locale cannot change the decimal point.
  static std::string micros(Clock::duration span) {
    const auto nanos = std::chrono::nanoseconds{detail::saturate(span)}.count();
    return std::to_string(nanos / 1000) + '.' + std::to_string(1000 + nanos % 1000).substr(1);
  }

  // Names are taken to be UTF-8.
  static std::string escaped(const std::string& name) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const char c : name) {
      const auto byte = static_cast<unsigned char>(c);
      if (byte < ' ' || c == '"' || c == '\\') {
        text.append("\\u00").append(1, digits[byte / 16]).append(1, digits[byte % 16]);
      } else {
        text += c;
      }
    }
    return text;
  }

  detail::Ref<detail::Port> port_;
  detail::Controls& controls_;
  detail::Tracer tracer_;
  Clock::time_point start_;
};

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
