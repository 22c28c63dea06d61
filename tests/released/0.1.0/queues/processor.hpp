// Processor and Requester.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "shortcuts.hpp"

namespace released {

inline void check_handlers() {
  mq::MemoryBroker broker;
  const mq::Queue queue = broker.open("q", {1h, 2});
  queue.send(std::vector<mq::Message>{{"return"}, {"throw"}, {"reject"}});
  std::atomic<int> mishaps{0};
  mq::ProcessorOptions options;
  options.retry_delay = 1ms;
  options.on_error = [&](const std::exception_ptr& error) { mishaps += is<Mishap>(error) ? 1 : 0; };
  const auto handler = [](mq::Delivery& delivery) {
    if (delivery.message().body == "throw") throw Mishap{};
    if (delivery.message().body == "reject") delivery.dead_letter("rejected");
  };
  mq::Processor processor{queue, handler, options};
  EXPECT(processor.concurrency() == 1 && comes_to_hold(queue, {0, 0, 0, 2}));
  processor.stop();
  const std::vector<mq::DeadLetter> dead = queue.dead_letters(9);
  EXPECT(dead[0].reason == mq::reason_max_deliveries && dead[0].last_error == "mishap");
  EXPECT(dead[1].reason == "rejected" && mishaps == 2);

  options.auto_complete = false;
  options.retry_delay = 1min;
  queue.send(mq::Message{"return"});
  const mq::Processor leaving{queue, handler, options};
  EXPECT(comes_to_hold(queue, {0, 0, 1, 2}));

  EXPECT_THROWS(std::invalid_argument, mq::Processor(queue, handler, {0}));
  EXPECT_THROWS(std::invalid_argument, mq::Processor(queue, handler, {4001}));
}

inline void check_pausing_and_stopping() {
  mq::MemoryBroker broker;
  const mq::Queue queue = broker.open("q");
  std::atomic<int> started{0};
  const activo::Promise<void> release;
  mq::Processor processor{queue, [&](mq::Delivery& delivery) {
                            ++started;
                            release.future().wait();
                            if (delivery.message().body == "stop") processor.stop();
                          }};
  queue.send(std::vector<mq::Message>{{"a"}, {"stop"}, {"left"}});
  EXPECT(eventually([&] { return started == 1; }) && holds(queue, {2, 1}));
  processor.pause();
  release.set_value();
  EXPECT(comes_to_hold(queue, {2}) && started == 1);
  processor.resume();
  EXPECT(comes_to_hold(queue, {1}));
  processor.stop();
  EXPECT(started == 2 && take(queue).delivery_count() == 1);
}

inline void check_scaling() {
  mq::MemoryBroker broker;
  const mq::Queue queue = broker.open("q");
  const activo::Promise<void> release;
  mq::ProcessorOptions options;
  options.min_concurrent_calls = 1;
  options.max_concurrent_calls = 3;
  options.scale_down_after = 10ms;
  const mq::Processor processor{queue, [&](mq::Delivery&) { release.future().wait(); }, options};
  EXPECT(processor.concurrency() == 1);
  queue.send(std::vector<mq::Message>(5));
  EXPECT(comes_to_hold(queue, {2, 3}) && eventually([&] { return processor.concurrency() == 3; }));
  release.set_value();
  EXPECT(comes_to_hold(queue, {}) && eventually([&] { return processor.concurrency() == 1; }));
}

// Saves its first page, and then waits for paper. One that starts from a checkpoint finishes.
class Print final : public activo::Servant<void> {
 public:
  Print(mq::Delivery& job, const activo::Promise<void>& saved) : job_(job), saved_(saved) {}

  activo::Step<void> invoke(activo::StepContext& /*step*/) override {
    if (job_.checkpoint() == "page 1") return activo::done();
    job_.save_checkpoint("page 1");
    saved_.set_value();
    return activo::more_after(1h);
  }

 private:
  mq::Delivery& job_;
  const activo::Promise<void>& saved_;
};

inline void check_handing_on() {
  mq::MemoryBroker broker;
  const mq::Queue queue = broker.open("q", {1h, 1});
  queue.send(mq::Message{"book"});
  const activo::Promise<void> saved;
  const auto print_on = [&](activo::Scheduler& scheduler) {
    return [&saved, &scheduler](mq::Delivery& job) {
      return activo::start(scheduler, std::make_unique<Print>(job, saved));
    };
  };
  activo::Scheduler first;
  mq::Processor interrupted{queue, print_on(first)};
  saved.future().wait();
  interrupted.pause();
  first.shutdown(activo::Shutdown::cancel);
  interrupted.stop();
  EXPECT(holds(queue, {1}));  // Its only delivery was not counted.

  activo::Scheduler second;
  mq::Processor resuming{queue, print_on(second)};
  EXPECT(comes_to_hold(queue, {}));
  resuming.stop();

  const activo::Promise<int> work;
  const mq::Processor waiting{queue, [&](mq::Delivery&) { return work.future(); }};
  queue.send(mq::Message{});
  EXPECT(comes_to_hold(queue, {0, 1}) && work.set_value(1) && comes_to_hold(queue, {}));
}

inline void check_requester() {
  mq::MemoryBroker broker;
  const mq::Queue questions = broker.open("questions");
  std::optional<mq::Requester> requester{std::in_place, questions, broker.open("answers")};
  const activo::Future<mq::Message> answer = requester->request(mq::Message{"why?"}, 1h);
  mq::Delivery asked = take(questions);
  EXPECT(asked.message().body == "why?" && asked.message().reply_to == "answers");
  EXPECT(asked.message().time_to_live == 1h);
  mq::Message reply{"42"};
  reply.correlation_id = asked.message().correlation_id;
  broker.open("answers").send(reply);
  asked.complete();
  EXPECT(answer.get().body == "42");

  EXPECT_THROWS(activo::Timeout, requester->request(mq::Message{}, 1ms).get());
  EXPECT(comes_to_hold(questions, {0, 0, 0, 1}));

  const activo::Future<mq::Message> forgotten = requester->request(mq::Message{}, 1h);
  requester.reset();
  EXPECT_THROWS(activo::Cancelled, forgotten.get());
}

inline void check_processor() {
  check_handlers();
  check_pausing_and_stopping();
  check_scaling();
  check_handing_on();
  check_requester();
}

}  // namespace released
