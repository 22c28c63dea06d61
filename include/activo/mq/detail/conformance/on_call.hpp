// Conformance: results, who holds a message and since when, and taking it from them.
#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "activo/mq/detail/conformance/processor_limits.hpp"
#include "activo/mq/detail/conformance/schedules.hpp"
#include "activo/mq/detail/conformance/support.hpp"
#include "activo/mq/detail/stores/holder.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail::checks {

inline void keeping_results(Broker& broker) {
  QueueOptions options{60s, 10, 2, 8};
  options.keep_completed = 1h;
  const Queue queue = fresh_queue(broker, options);
  const auto send = [&](const char* id) { queue.send(Message{id, id, {}, {}, "s"}); };
  const std::string bytes{"a\0'\xff", 4};
  send("first");
  send("second");
  Delivery first = next(queue);
  first.save_checkpoint("half");
  ACTIVO_DETAIL_EXPECT(throws<std::invalid_argument>([&] { first.complete("too large"); }));
  first.complete(bytes);
  ACTIVO_DETAIL_EXPECT(throws<LockLost>([&] { first.complete("again"); }));
  send("third");  // The first has left room, and made way in its session.
  ACTIVO_DETAIL_EXPECT(drain(queue) == "secondthird" && tally(queue) == "0/0/0/0");
  const Entry kept = queue.find("first").value();
  ACTIVO_DETAIL_EXPECT(kept.state == State::completed && kept.result == bytes &&
                       kept.checkpoint == "half" && kept.delivery_count == 1 &&
                       kept.holder.empty());
  ACTIVO_DETAIL_EXPECT(queue.counts().completed == 3 &&
                       queue.peek(State::completed, 9).at(2).result.empty());
  ACTIVO_DETAIL_EXPECT(!queue.requeue(kept.number) && !queue.release(kept.number) &&
                       queue.remove(kept.number));
  ACTIVO_DETAIL_EXPECT(queue.purge(State::completed) == 2 && queue.counts().completed == 0);
  for (const Millis span : {0ms, 20ms}) {
    options.keep_completed = span;
    queue.set_options(options);
    send(span == 0ms ? "first" : "second");
    next(queue).complete("gone");
    ACTIVO_DETAIL_EXPECT(eventually([&] { return queue.counts().completed == 0; }));
  }
  ACTIVO_DETAIL_EXPECT(!queue.find("first") && !queue.find("second") && tally(queue) == "0/0/0/0");
}

inline void times_and_holders(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  queue.schedules();  // A store from before these fields throws Unsupported here.
  Message late{"", "late"};
  late.delay = 1h;
  queue.send({late, Message{"", "now"}});
  const Entry waiting = queue.find("late").value();
  ACTIVO_DETAIL_EXPECT(std::chrono::abs(waiting.sent_at - std::chrono::system_clock::now()) < 1h);
  ACTIVO_DETAIL_EXPECT(waiting.due_at - waiting.sent_at == 1h && waiting.holder.empty() &&
                       waiting.locked_at == Entry{}.locked_at);
  ACTIVO_DETAIL_EXPECT(queue.counts().longest_held == 0ms);
  std::this_thread::sleep_for(20ms);
  Delivery delivery = next(queue);
  const Entry held = queue.find("now").value();
  ACTIVO_DETAIL_EXPECT(held.holder == name_of_this_process() && held.due_at == held.sent_at &&
                       held.locked_at - held.sent_at >= 19ms);
  std::this_thread::sleep_for(20ms);
  delivery.renew();
  ACTIVO_DETAIL_EXPECT(queue.counts().longest_held >= 19ms && queue.counts().longest_held < 1h &&
                       queue.peek(State::locked, 1).at(0).locked_at == held.locked_at);
  delivery.dead_letter("no");
  const Entry dead = queue.find("now").value();
  ACTIVO_DETAIL_EXPECT(dead.sent_at == held.sent_at && dead.holder.empty() &&
                       queue.counts().longest_held == 0ms);
}

inline void releasing(Broker& broker) {
  const Queue queue = fresh_queue(broker, 60s, 1);
  const Queue other = broker.open(queue.name());
  queue.send({Message{"a", "a", {}, {}, "s"}, in_session("s", "b")});
  const std::int64_t number = queue.find("a").value().number;
  ACTIVO_DETAIL_EXPECT(!queue.release(number) && !queue.release(-1) &&
                       !queue.release(number + 6400));
  Delivery stuck = next(queue);
  stuck.save_checkpoint("half");
  ACTIVO_DETAIL_EXPECT(other.release(number) && !other.release(number));
  ACTIVO_DETAIL_EXPECT(throws<LockLost>([&] { stuck.renew(); }));
  // The session has not stayed with the stuck receiver.
  Delivery again = other.receive(0s).value();
  ACTIVO_DETAIL_EXPECT(again.message().body == "a" && again.delivery_count() == 1 &&
                       again.checkpoint() == "half");
  ACTIVO_DETAIL_EXPECT(throws<LockLost>([&] { stuck.complete(); }));
  again.complete();
  ACTIVO_DETAIL_EXPECT(drain(other) == "b");
}

inline void releasing_under_a_processor(Broker& broker) {
  const Queue queue = fresh_queue(broker, 1500ms, 1);
  queue.release(1);  // If this is unsupported, the check must end before a handler hangs.
  queue.send(Message{"job", "job"});
  Reports reports;
  std::atomic<int> runs{0};
  const Promise<void> hangs;
  Scheduler scheduler;
  const auto handler = [&](Delivery&) { return ++runs == 1 ? hangs.future() : ready_future(); };
  const Processor processor{scheduler, queue, handler, reports.options(1)};
  ACTIVO_DETAIL_EXPECT(eventually([&] { return runs == 1; }) &&
                       queue.release(queue.find("job").value().number));
  ACTIVO_DETAIL_EXPECT(eventually([&] { return reports.of("job") == "l1c1"; }) &&
                       reports.lost_locks == 1);
}

inline void listing_schedules(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  ACTIVO_DETAIL_EXPECT(queue.schedules().empty());
  const Message message{"body", "id", {{"k", "v"}}, Priority::high, "", "", "", 9h};
  for (const char* const name : {"c", "\xff", "a", "b"}) queue.send_every(name, 24h, message);
  queue.cancel_every("b");
  const std::vector<Schedule> all = queue.schedules();
  ACTIVO_DETAIL_EXPECT(all.size() == 3 && all[0].name == "a" && all[1].name == "c" &&
                       all[2].name == "\xff");
  ACTIVO_DETAIL_EXPECT(all[0].period == 24h && all[0].message.body == "body" &&
                       all[0].message.properties == message.properties &&
                       all[0].message.delay == 9h);
  ACTIVO_DETAIL_EXPECT(all[0].next.time_since_epoch() % 24h == 0h &&
                       std::chrono::abs(all[0].next - 12h - std::chrono::system_clock::now()) <
                           13h);
  for (const Schedule& schedule : all) queue.cancel_every(schedule.name);
}

inline void telling_duplicates(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  ACTIVO_DETAIL_EXPECT(queue.send_if_new({"a", "id"}) && !queue.send_if_new({"b", "id"}) &&
                       drain(queue) == "a");
  ACTIVO_DETAIL_EXPECT(!queue.send_if_new({"b", "id"}) && queue.send_if_new({"c"}) &&
                       drain(queue) == "c");
}

inline void sharing_a_scheduler(Broker& broker) {
  const Queue queue = fresh_queue(broker);
  constexpr int count = 200;
  queue.send(numbered(count));
  Scheduler scheduler;
  const Promise<void> go;
  std::atomic<int> in_flight{0};
  const auto handler = [&](Delivery&) {
    in_flight += &this_call::scheduler() == &scheduler ? 1 : 0;
    return go.future();
  };
  const Processor processor{scheduler, queue, handler, {count - 1}};
  ACTIVO_DETAIL_EXPECT(eventually([&] { return in_flight == count - 1; }));
  ACTIVO_DETAIL_EXPECT(stays(20ms, [&] { return tally(queue) == "1/199/0/0"; }));
  go.set_value();
  ACTIVO_DETAIL_EXPECT(reaches(queue, "0/0/0/0") && in_flight == count);
}

}  // namespace mq::detail::checks
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
