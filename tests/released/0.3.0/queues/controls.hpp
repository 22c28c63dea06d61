// Pauses, limits, results and holders, in memory and on SQLite.
#pragma once

#include <unistd.h>

#include <chrono>
#include <string>
#include <vector>

#include <activo/mq/sqlite_broker.hpp>

#include "../../0.1.0/queues/shortcuts.hpp"
#include "../../0.2.0/application.hpp"
#include "../../0.2.0/temporary_folder.hpp"

namespace released::v0_3 {

inline void check_new_fields() {
  const mq::QueueOptions usual;
  EXPECT(usual.max_locked == 0 && usual.rate_limit == 0);
  EXPECT(usual.rate_period == 1s && usual.keep_completed == 0s);
  const mq::QueueOptions options{1s, 1, 0, 1, 0s, "", 2, 3, 4s, 5s};
  EXPECT(options.max_locked == 2 && options.rate_limit == 3);
  EXPECT(options.rate_period == 4s && options.keep_completed == 5s);
  const mq::Counts counts{0, 0, 0, 0, 0s, 1, 2s};
  EXPECT(counts.completed == 1 && counts.longest_held == 2s);

  const std::chrono::system_clock::time_point t{};
  const mq::Entry entry{1, mq::State::completed, {}, 0, "", "", "", "r", t, t + 1s, t + 2s, "h"};
  EXPECT(entry.result == "r" && entry.sent_at == t && entry.due_at == t + 1s);
  EXPECT(entry.locked_at == t + 2s && entry.holder == "h" && static_cast<int>(entry.state) == 4);
  const mq::Schedule schedule{"name", 1s, t + 2s, {"body"}};
  EXPECT(schedule.name == "name" && schedule.period == 1s);
  EXPECT(schedule.next == t + 2s && schedule.message.body == "body");
}

inline void check_pausing(const mq::Queue& queue) {
  queue.send({"a", "first"});
  mq::Delivery running = take(queue);
  EXPECT(!queue.paused());
  queue.pause();
  queue.send({{"b", "second"}, {"c", "third"}});
  running.complete();
  EXPECT(queue.paused() && !queue.receive(0s) && holds(queue, {2}));
  queue.resume();
  EXPECT(!queue.paused() && drain(queue) == "bc");
}

inline void check_duplicates(const mq::Queue& queue) {
  EXPECT(queue.send_if_new({"a", "id"}) && !queue.send_if_new({"b", "id"}));
  EXPECT(queue.remove(queue.find("id")->number) && queue.send_if_new({"c", "id"}));
  EXPECT(queue.purge(mq::State::ready) == 1 && queue.send_if_new({"d", "id"}));
  EXPECT(drain(queue) == "d" && !queue.send_if_new({"e", "id"}));
}

inline void check_releasing(const mq::Queue& queue) {
  queue.send({"", "id"});
  mq::Delivery stuck = take(queue);
  stuck.save_checkpoint("half");
  const mq::Entry held = queue.find("id").value();
  EXPECT(held.holder.substr(held.holder.rfind(':') + 1) == std::to_string(getpid()));
  EXPECT(held.due_at == held.sent_at && held.locked_at >= held.sent_at);
  EXPECT(queue.release(held.number) && !queue.release(held.number));
  EXPECT(queue.find("id")->holder.empty());
  EXPECT_THROWS(mq::LockLost, stuck.complete());
  const mq::Delivery again = take(queue);
  EXPECT(again.delivery_count() == 1 && again.checkpoint() == "half");
}

inline void check_limits_and_results(mq::Broker& broker) {
  // With so long a period, no second one begins during the check.
  const mq::Queue queue = broker.open("limited", {1h, 1, 3, 9, 1h, "", 1, 2, 800'000h, 1h});
  queue.send({{"", "a"}, {"", "b"}, {"", "c"}});
  mq::Delivery first = take(queue);
  EXPECT(!queue.receive(0s));
  EXPECT_THROWS(std::invalid_argument, first.complete("over nine bytes"));
  first.complete("result");
  take(queue).complete();
  EXPECT(!queue.receive(0s) && holds(queue, {1}) && queue.find("c")->delivery_count == 0);

  EXPECT(queue.counts().completed == 2 && queue.find("a")->state == mq::State::completed);
  const std::vector<mq::Entry> done = queue.peek(mq::State::completed, 9);
  EXPECT(done.size() == 2 && done[0].result == "result" && done[1].result.empty());
  queue.send({mq::Message{}, mq::Message{}});  // Those two take no room.
  EXPECT(queue.purge(mq::State::completed) == 2 && !queue.find("a"));
}

inline void check_listing_schedules(const mq::Queue& queue) {
  queue.send_every("yearly", 8760h, mq::Message{"y"});
  queue.send_every("daily", 24h, mq::Message{"d"});
  const std::vector<mq::Schedule> found = queue.schedules();
  EXPECT(found.size() == 2 && found[0].name == "daily" && found[1].message.body == "y");
  EXPECT(found[0].period == 24h && found[1].period == 8760h);
}

inline void check_results_in_transactions(const std::string& file) {
  mq::SqliteBroker broker{file};
  const mq::Queue queue = broker.open("in", {1h, 1, 0, 1'000'000, 1h, "", 0, 0, 1s, 1h});
  const v0_2::Application app{file};
  queue.send({"", "id"});
  mq::Delivery job = take(queue);
  app.run("BEGIN");
  broker.complete_in(app.connection(), job, "result");
  app.run("COMMIT");
  EXPECT(queue.find("id")->result == "result");

  // To this connection, the disk is full.
  app.run("PRAGMA max_page_count = 1; BEGIN");
  const mq::Message large{std::string(900'000, 'x')};
  EXPECT_THROWS(mq::TransactionLost, broker.send_in(app.connection(), queue, large));
  EXPECT(sqlite3_get_autocommit(app.connection()) && holds(queue, {}));
  EXPECT(is<mq::BrokerError>(std::make_exception_ptr(mq::TransactionLost{"text"})));
}

inline void check_controls_of(mq::Broker&& broker) {
  check_pausing(broker.open("paused", {1h}));
  check_duplicates(broker.open("duplicates", {1h}));
  check_releasing(broker.open("released", {1h}));
  check_limits_and_results(broker);
  check_listing_schedules(broker.open("scheduled"));
}

inline void check_controls() {
  const TemporaryFolder folder;
  check_new_fields();
  check_controls_of(mq::MemoryBroker{});
  check_controls_of(mq::SqliteBroker{folder / "queues.db"});
  check_results_in_transactions(folder / "transactions.db");
}

}  // namespace released::v0_3
