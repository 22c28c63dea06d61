// Conformance: how a processor retries, limits, reports and gives up on its work.
#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "activo/mq/detail/conformance/support.hpp"
#include "activo/mq/processor.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail::checks {

// What a processor has told its user.
class Reports {
 public:
  ProcessorOptions options(std::size_t concurrency) {
    ProcessorOptions options{concurrency};
    options.retry_delay = 1ms;
    options.on_error = [this](const std::exception_ptr& error) {
      ++(is_error<Timeout>(error) ? timeouts : is_error<LockLost>(error) ? lost_locks : failures);
    };
    options.on_settled = [this](const Settlement& s) {
      const std::lock_guard lock{mutex_};
      outcomes_[s.message.body] += "cadgl"[static_cast<int>(s.outcome)] +
                                   std::to_string(s.delivery_count) + (s.error ? "!" : "");
      longest_ = (std::max)(longest_, s.took);
    };
    return options;
  }

  // For each delivery: the outcome's first letter, the delivery count, and "!" if it had an error.
  std::string of(const std::string& body) {
    const std::lock_guard lock{mutex_};
    return outcomes_[body];
  }

  Millis longest() {
    const std::lock_guard lock{mutex_};
    return longest_;
  }

  std::atomic<int> timeouts{0};
  std::atomic<int> lost_locks{0};
  std::atomic<int> failures{0};

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> outcomes_;
  Millis longest_{0};
};

inline void retry_policies(Broker& broker) {
  const Queue queue = fresh_queue(broker, 60s, 3);
  queue.send(
      {Message{"fine"}, Message{"again"}, Message{"later"}, Message{"never"}, Message{"own"}});
  Reports reports;
  ProcessorOptions options = reports.options(2);
  options.retry_delay = 1h;
  options.retry_policy = [](const Delivery& d,
                            const std::exception_ptr& error) -> std::optional<Millis> {
    if (d.message().body == "never" || !is_error<Error>(error)) return std::nullopt;
    return d.message().body == "later" ? Millis{1h} : 0ms;
  };
  const auto handler = [](Delivery& d) {
    if (d.message().body == "fine") return std::this_thread::sleep_for(20ms);
    if (d.message().body == "own") return d.dead_letter("by the handler");
    throw Error{"no good"};
  };
  Processor processor{queue, handler, options};
  ACTIVO_DETAIL_EXPECT(reaches(queue, "0/0/1/3"));
  processor.stop();
  ACTIVO_DETAIL_EXPECT(reports.of("fine") == "c1" && reports.of("again") == "a1!a2!d3!");
  ACTIVO_DETAIL_EXPECT(reports.of("later") == "a1!" && reports.of("never") == "d1!");
  ACTIVO_DETAIL_EXPECT(reports.of("own") == "d1" && reports.failures == 5 &&
                       reports.longest() >= 20ms);
  for (const DeadLetter& letter : queue.dead_letters(9)) {
    if (letter.message.body != "never") continue;
    ACTIVO_DETAIL_EXPECT(letter.reason == reason_not_retried);
    // A store without administration need not keep the error. Its Unsupported ends the check here.
    queue.peek(State::dead, 1);
    ACTIVO_DETAIL_EXPECT(letter.last_error == "no good");
  }
}

inline void handler_timeouts(Broker& broker) {
  Reports reports;
  ProcessorOptions options = reports.options(1);
  options.handler_timeout = 200ms;
  {
    const Queue queue = fresh_queue(broker, 60s, 1);
    queue.send(Message{"heeds"});
    const auto heeds = [](Delivery&) {
      if (eventually(this_call::cancellation_requested)) throw Cancelled{};
    };
    const Processor processor{queue, heeds, options};
    ACTIVO_DETAIL_EXPECT(reaches(queue, "0/0/0/1"));
    ACTIVO_DETAIL_EXPECT(queue.dead_letters(1).at(0).last_error.find("handler_timeout") !=
                         std::string::npos);
  }
  ACTIVO_DETAIL_EXPECT(reports.of("heeds") == "d1!" && reports.timeouts == 1);
  const Queue queue = fresh_queue(broker, 1s);
  queue.send(Message{"hangs"});
  const Promise<void> release;
  Processor processor{queue, [&](Delivery&) { release.future().wait_for(2 * patience); }, options};
  const bool timed_out = eventually([&] { return reports.timeouts == 2; });
  processor.pause();
  const std::optional<Delivery> taken = broker.open(queue.name()).receive(patience);
  const bool told = eventually([&] { return reports.of("hangs") == "l1!"; });
  release.set_value();
  processor.stop();
  ACTIVO_DETAIL_EXPECT(timed_out && taken && taken->delivery_count() == 2 && told);
  ACTIVO_DETAIL_EXPECT(reports.of("hangs") == "l1!" && reports.lost_locks + reports.failures == 0);
}

inline void stopping_in_time(Broker& broker) {
  const Queue queue = fresh_queue(broker, 60s, 1);
  Reports reports;
  ACTIVO_DETAIL_EXPECT(Processor(queue, [](Delivery&) {}).stop_for(patience));
  queue.send({Message{"hangs"}, Message{"waits"}});
  const Promise<void> release;
  const Promise<void> work;
  std::atomic<int> started{0};
  const auto handler = [&](Delivery& d) {
    ++started;
    if (d.message().body == "waits") return work.future();
    release.future().wait_for(patience);
    return ready_future();
  };
  Processor processor{queue, handler, reports.options(2)};
  const bool running = eventually([&] { return started == 2; });
  const bool finished = processor.stop_for(10ms);
  const std::vector<Delivery> back = broker.open(queue.name()).receive(9, 0s);
  release.set_value();
  processor.stop();
  ACTIVO_DETAIL_EXPECT(running && !finished && work.future().state() == FutureState::cancelled);
  ACTIVO_DETAIL_EXPECT(back.size() == 2 &&
                       back[0].delivery_count() + back[1].delivery_count() == 2);
  ACTIVO_DETAIL_EXPECT(reports.of("hangs") == "g1" && reports.of("waits").substr(0, 2) == "g1");
  ACTIVO_DETAIL_EXPECT(tally(queue) == "0/2/0/0");
}

inline void removing_under_a_processor(Broker& broker) {
  const Queue queue = fresh_queue(broker, 1500ms);
  queue.send(Message{"job", "id"});
  const std::int64_t number = queue.find("id").value().number;
  Reports reports;
  const Promise<void> started;
  const Promise<void> work;
  Processor processor{queue, [&](Delivery&) { return started.set_value(), work.future(); },
                      reports.options(1)};
  const bool ended = started.future().wait_for(patience) && queue.remove(number) &&
                     work.future().wait_for(patience);
  work.set_value();
  processor.stop();
  ACTIVO_DETAIL_EXPECT(ended && work.future().state() == FutureState::cancelled);
  ACTIVO_DETAIL_EXPECT(reports.of("job") == "l1" && reports.lost_locks == 1 &&
                       tally(queue) == "0/0/0/0");
}

// A lock that was taken before the lock duration grew must be renewed within the old duration.
inline void lengthening_locks(Broker& broker) {
  const Queue queue = fresh_queue(broker, 1500ms);
  queue.set_options(queue.options());
  queue.send(Message{"job"});
  Reports reports;
  const Promise<void> started;
  const Promise<void> work;
  Processor processor{queue, [&](Delivery&) { return started.set_value(), work.future(); },
                      reports.options(2)};
  const bool has_started = started.future().wait_for(patience);
  queue.set_options({1h});
  const bool stolen = broker.open(queue.name()).receive(2s).has_value();
  work.set_value();
  processor.stop();
  ACTIVO_DETAIL_EXPECT(has_started && !stolen && reports.of("job") == "c1");
}

}  // namespace mq::detail::checks
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
