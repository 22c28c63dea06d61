// How a processor retries, limits the time of its work, and reports what became of it.
#pragma once

#include <algorithm>
#include <chrono>
#include <exception>
#include <map>
#include <vector>

#include "../../0.1.0/queues/shortcuts.hpp"

namespace released::v0_2 {

using Ending = mq::Settlement::Outcome;

// What a processor has reported. Read it only once the processor has stopped.
struct Reports {
  mq::ProcessorOptions options() {
    mq::ProcessorOptions wanted;
    wanted.on_error = [this](const std::exception_ptr& error) { errors.push_back(error); };
    wanted.on_settled = [this](const mq::Settlement& end) {
      ends[end.message.body].push_back(end);
    };
    return wanted;
  }

  std::vector<std::exception_ptr> errors;
  std::map<std::string, std::vector<mq::Settlement>> ends;  // By body.
};

inline void check_retry_policy(const mq::Queue& queue) {
  queue.send({mq::Message{"good"}, {"hopeless", "hopeless"}, {"again", "again"}, {"later"}});
  Reports reports;
  mq::ProcessorOptions options = reports.options();
  options.retry_policy =
      [](const mq::Delivery& delivery,
         const std::exception_ptr& error) -> std::optional<std::chrono::milliseconds> {
    EXPECT(is<Mishap>(error));
    if (delivery.message().body == "hopeless") return std::nullopt;
    return 0ms;
  };
  const auto handler = [](mq::Delivery& delivery) {
    if (delivery.message().body == "later") return delivery.defer(1h);
    if (delivery.message().body != "good") throw Mishap{};
  };
  mq::Processor processor{queue, handler, options};
  EXPECT(comes_to_hold(queue, {0, 0, 1, 2}));
  EXPECT(processor.stop_for(patience));
  processor.stop();

  const mq::Entry hopeless = queue.find("hopeless").value();
  EXPECT(hopeless.reason == mq::reason_not_retried && contains(hopeless.last_error, "mishap"));
  EXPECT(queue.find("again")->reason == mq::reason_max_deliveries);
  const mq::Settlement good = reports.ends["good"].at(0);
  const std::chrono::milliseconds took = good.took;
  EXPECT(good.outcome == Ending::completed && !good.error && took >= 0ms);
  EXPECT(reports.ends["later"].at(0).outcome == Ending::given_back);
  const std::vector<mq::Settlement> again = reports.ends["again"];
  EXPECT(again.size() == 2 && again[0].outcome == Ending::abandoned && is<Mishap>(again[0].error));
  EXPECT(again[1].outcome == Ending::dead_lettered && again[1].delivery_count == 2);
}

inline void check_handler_timeout(const mq::Queue& queue) {
  queue.send(mq::Message{"slow"});
  Reports reports;
  mq::ProcessorOptions options = reports.options();
  EXPECT(options.handler_timeout == 0ms && !options.retry_policy);
  options.handler_timeout = 20ms;
  const auto handler = [](mq::Delivery&) {
    EXPECT(eventually(activo::this_call::cancellation_requested));
    throw activo::Cancelled{};
  };
  mq::Processor processor{queue, handler, options};
  EXPECT(comes_to_hold(queue, {0, 0, 0, 1}));
  processor.stop();
  EXPECT(std::any_of(reports.errors.begin(), reports.errors.end(), is<activo::Timeout>));
}

inline void check_stopping_in_time(const mq::Queue& queue) {
  queue.send({mq::Message{"removed", "removed"}, {"endless", "endless"}});
  Reports reports;
  const activo::Promise<void> begun;
  const activo::Promise<void> endless;
  const auto handler = [&](mq::Delivery& delivery) {
    if (delivery.message().body == "endless") {
      begun.set_value();
      return endless.future();
    }
    queue.remove(queue.find("removed")->number);
    return activo::ready_future();
  };
  mq::Processor processor{queue, handler, reports.options()};
  EXPECT(begun.future().wait_for(patience) && !processor.stop_for(0s));
  processor.stop();
  EXPECT(holds(queue, {1, 0, 0, 0}) && queue.find("endless")->delivery_count == 0);
  EXPECT(reports.ends["endless"].at(0).outcome == Ending::given_back);
  EXPECT(reports.ends["removed"].at(0).outcome == Ending::lock_lost);
}

inline void check_settling() {
  const mq::Settlement end{{"body"}, Ending::abandoned, mishap(), 2, 3ms};
  EXPECT(end.message.body == "body" && end.delivery_count == 2 && end.took == 3ms);
  const mq::ProcessorOptions options{1, true, {}, 0, 1s, 1s, {}, 4ms, [](const mq::Settlement&) {}};
  EXPECT(options.handler_timeout == 4ms && options.on_settled);

  mq::MemoryBroker broker;
  check_retry_policy(broker.open("policy", {1h, 2}));
  check_handler_timeout(broker.open("timeout", {1h, 1}));
  check_stopping_in_time(broker.open("stop", {1h}));
}

}  // namespace released::v0_2
