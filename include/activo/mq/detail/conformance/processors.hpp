// Conformance: the processor and the requester. Their code is the same for all brokers, but depends
// on each broker's behaviour.
#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <string>

#include "activo/mq/detail/conformance/support.hpp"
#include "activo/mq/requester.hpp"
#include "activo/pool.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail::checks {

inline void settling(Broker& broker) {
  for (const bool auto_complete : {true, false}) {
    const Queue queue = fresh_queue(broker, 60s, 3);
    queue.send({Message{"return"}, Message{"throw"}, Message{"reject"}, Message{"complete"}});
    std::atomic<int> errors{0};
    const auto handler = [](Delivery& delivery) {
      if (delivery.message().body == "throw") throw Error{"no good"};
      if (delivery.message().body == "reject") delivery.dead_letter("rejected");
      if (delivery.message().body == "complete") delivery.complete();
    };
    const auto start = Clock::now();
    Processor processor{queue, handler, {2, auto_complete, [&](auto&&) { ++errors; }, 0, 1s, 20ms}};
    ACTIVO_DETAIL_EXPECT(reaches(queue, auto_complete ? "0/0/0/2" : "0/0/0/3"));
    processor.stop();
    ACTIVO_DETAIL_EXPECT(errors == 3 && Clock::now() - start >= 58ms);
    std::map<std::string, DeadLetter> dead;
    for (const DeadLetter& letter : queue.dead_letters(9)) dead[letter.message.body] = letter;
    ACTIVO_DETAIL_EXPECT(dead["throw"].last_error == "no good" &&
                         dead["reject"].reason == "rejected");
  }
}

inline void renewal(Broker& broker) {
  const Queue queue = fresh_queue(broker, 1500ms);
  queue.send({in_session("s", "a"), in_session("s", "b"), Message{"c"}});
  const Promise<void> release;
  std::atomic<int> deliveries{0};
  const auto handler = [&](Delivery& delivery) {
    deliveries += delivery.delivery_count();
    release.future().wait_for(patience);
  };
  const Processor processor{queue, handler, {2}};
  ACTIVO_DETAIL_EXPECT(eventually([&] { return deliveries == 2; }));
  const bool stolen = broker.open(queue.name()).receive(2s).has_value();
  release.set_value();
  ACTIVO_DETAIL_EXPECT(!stolen && reaches(queue, "0/0/0/0") && deliveries == 3);
}

inline void pausing(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  queue.send(numbered(6));
  std::atomic<int> started{0};
  std::atomic<int> released{0};
  const auto handler = [&](Delivery&) {
    eventually([&, turn = ++started] { return released >= turn; });
  };
  Processor processor{queue, handler, {2}};
  ACTIVO_DETAIL_EXPECT(eventually([&] { return started == 2; }) && tally(queue) == "4/2/0/0");
  processor.pause();
  released = 2;
  ACTIVO_DETAIL_EXPECT(reaches(queue, "4/0/0/0"));
  for (int i = 0; i < 20; ++i) {
    processor.resume();
    std::this_thread::sleep_for(i * 20us);  // So that some are paused between claim and start.
    processor.pause();
  }
  released = 6;
  processor.stop();
  while (std::optional<Delivery> left = queue.receive(0s)) {
    ACTIVO_DETAIL_EXPECT(left->delivery_count() == 1);
    left->complete();
    ++started;
  }
  ACTIVO_DETAIL_EXPECT(started == 6 && tally(queue) == "0/0/0/0");
}

inline void giving_back(Broker& broker) {
  const Queue queue = fresh_queue(broker, 60s, 1);
  queue.send(Message{"a"});
  const Promise<void> started;
  const Promise<void> work;
  Processor processor{queue, [&](Delivery&) { return started.set_value(), work.future(); }};
  const bool has_started = started.future().wait_for(patience);
  processor.pause();
  work.future().cancel();
  processor.stop();
  ACTIVO_DETAIL_EXPECT(has_started && next(queue).delivery_count() == 1);
}

inline void scaling(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  const Promise<void> release;
  std::atomic<int> started{0};
  const auto handler = [&](Delivery&) {
    ++started;
    release.future().wait_for(patience);
  };
  const Processor processor{queue, handler, {6, true, {}, 1, 100ms}};
  ACTIVO_DETAIL_EXPECT(processor.concurrency() == 1);
  queue.send(numbered(3));
  ACTIVO_DETAIL_EXPECT(eventually([&] { return processor.concurrency() == 3; }));
  queue.send(numbered(9));
  ACTIVO_DETAIL_EXPECT(eventually([&] { return started == 6 && processor.concurrency() == 6; }));
  ACTIVO_DETAIL_EXPECT(tally(queue) == "6/6/0/0");
  release.set_value();
  ACTIVO_DETAIL_EXPECT(reaches(queue, "0/0/0/0") &&
                       eventually([&] { return processor.concurrency() == 1; }));
}

// The concurrency falls to the number of running handlers, which go on and keep their locks.
inline void scaling_down_at_work(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  const Promise<void> burst;
  const Promise<void> lasting;
  const auto handler = [&](Delivery& d) {
    (d.message().body == "lasting" ? lasting : burst).future().wait_for(2 * patience);
  };
  const Processor processor{queue, handler, {6, true, {}, 1, 100ms}};
  queue.send({Message{"lasting"}, Message{"lasting"}, Message{}, Message{}, Message{}, Message{}});
  const bool grew = eventually([&] { return processor.concurrency() == 6; });
  burst.set_value();
  const bool fell = eventually([&] { return processor.concurrency() == 2; });
  const std::string meanwhile = tally(queue);
  lasting.set_value();
  ACTIVO_DETAIL_EXPECT(grew && fell && meanwhile == "0/2/0/0" && reaches(queue, "0/0/0/0"));
}

inline void handing_on(Broker& broker) {
  const Queue queue = fresh_queue(broker, 60s, 1);
  Scheduler scheduler{2};
  const auto proxy = make_active<int>(scheduler);
  const auto pool = make_pool<int>(scheduler, 2);
  const auto add = [](int& sum, const std::string& body) { return sum += std::stoi(body); };
  const auto run_until = [&](auto handler, int dead) {
    scheduler.suspend();
    queue.send({Message{"1"}, Message{"not a number"}});
    const Processor processor{queue, handler, {2, true, [](auto&&) {}}};
    const bool waited = reaches(queue, "0/2/0/" + std::to_string(dead - 1));
    scheduler.resume();
    ACTIVO_DETAIL_EXPECT(waited && reaches(queue, "0/0/0/" + std::to_string(dead)));
  };
  run_until([&](Delivery& d) { return proxy.call(add, d.message().body); }, 1);
  run_until([&](Delivery& d) { return pool.call(add, d.message().body); }, 2);
  const auto as_task = [&](Delivery& d) {
    return proxy.start([&](int& sum, StepContext&) -> Step<int> {
      d.save_checkpoint("begun");
      return done(add(sum, d.message().body));
    });
  };
  run_until(as_task, 3);
  ACTIVO_DETAIL_EXPECT(proxy.call(add, "0").get() == 2);
}

inline void requests(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  const Processor server{queue, [&](Delivery& request) {
                           if (request.message().body == "ignore") return;
                           Message reply{request.message().body + '!'};
                           reply.correlation_id = request.message().correlation_id;
                           broker.open(request.message().reply_to).send({reply, reply});
                         }};
  std::optional<Requester> requester{std::in_place, queue, fresh_queue(broker)};
  const Future<Message> first = requester->request(Message{"a"}, patience);
  const Future<Message> second = requester->request(Message{"b"}, patience);
  const Future<Message> forgotten = requester->request(Message{"ignore"}, 1h);
  ACTIVO_DETAIL_EXPECT(throws<Timeout>([&] { requester->request(Message{"ignore"}, 10ms).get(); }));
  ACTIVO_DETAIL_EXPECT(first.get().body == "a!" && second.get().body == "b!");
  requester.reset();
  ACTIVO_DETAIL_EXPECT(forgotten.state() == FutureState::cancelled);
}

}  // namespace mq::detail::checks
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
