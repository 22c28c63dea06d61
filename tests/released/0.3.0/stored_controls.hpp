// What the queues that 0.3.0 stored must hold, in SQLite and in PostgreSQL alike.
#pragma once

#include <chrono>

#include "../0.2.0/stored_additions.hpp"
#include "stored/controls.hpp"

namespace released::v0_3 {

inline bool is_time_of_writing(std::chrono::system_clock::time_point time) {
  return time.time_since_epoch() >= written_at && time.time_since_epoch() < written_at + 1h;
}

inline void check_stored_limits(const mq::Queue& queue, const Controlled& messages) {
  const mq::QueueOptions& options = queue.options();
  check_same(options, limited_options());
  CHECK((options.max_locked == 1 && options.rate_limit == 4));
  CHECK((options.rate_period == 97 * one_year && options.keep_completed == 96 * one_year));
  REQUIRE(counts_of(queue) == "2/1/0/0");
  CHECK((queue.counts().completed == 1 && queue.counts().longest_held > one_year));
  CHECK(!queue.find(messages.forgotten.id));

  const mq::Entry kept = queue.find(messages.kept.id).value();
  check_same(kept.message, messages.kept);
  CHECK((kept.state == mq::State::completed && kept.delivery_count == 1));
  CHECK(kept.result == with_odd_bytes("result"));

  const mq::Entry held = queue.peek(mq::State::locked, 9).at(0);
  CHECK(held.holder.rfind("writer:", 0) == 0);
  CHECK((is_time_of_writing(held.sent_at) && is_time_of_writing(held.locked_at)));
  CHECK(!queue.receive(0s));  // The one lock is taken.
  REQUIRE(queue.release(held.number));
  expect_next(queue, messages.held, 1, with_odd_bytes("so far")).complete();
  CHECK(!queue.receive(0s));  // That was the rate's last delivery.
  queue.set_options({});
  expect_next(queue, messages.next).complete();
  expect_next(queue, messages.beyond_rate).complete();
}

inline void check_stored_pause(const mq::Queue& queue, const Controlled& messages) {
  CHECK((queue.paused() && !queue.receive(0s)));
  const mq::Entry waiting = queue.peek(mq::State::ready, 9).at(0);
  CHECK((is_time_of_writing(waiting.sent_at) && waiting.due_at == waiting.sent_at + 5h));
  queue.resume();
  expect_next(queue, messages.paused).complete();
}

// The schedule knows its last message, and so skips every tick until that is done.
inline void check_stored_ticks(const mq::Queue& queue, const Controlled& messages) {
  const mq::Schedule schedule = queue.schedules().at(0);
  CHECK((schedule.name == with_odd_bytes("often") && schedule.period == 1s));
  check_same(schedule.message, messages.ticked);
  REQUIRE(counts_of(queue) == "1/0/0/0");
  CHECK(is_time_of_writing(queue.peek(mq::State::ready, 9).at(0).sent_at));
  expect_next(queue, messages.ticked).complete();
  CHECK(queue.receive(60s).has_value());
}

// Their locks were taken together, so the expiry has made no dead letters.
inline void check_stored_crash(const mq::Queue& queue, const Controlled& messages) {
  REQUIRE(counts_of(queue) == "2/0/0/0");
  expect_next(queue, messages.crashed, 2).complete();
  expect_next(queue, messages.crashed_too, 2).complete();
}

inline void check_stored_controls(mq::Broker& broker) {
  const Controlled messages;
  check_stored_limits(broker.open("limited"), messages);
  check_stored_pause(broker.open("paused"), messages);
  check_stored_ticks(broker.open("ticking"), messages);
  check_stored_crash(broker.open("together"), messages);
  for (const char* name : {"limited", "paused", "ticking", "together"}) CHECK(broker.remove(name));
  v0_2::check_stored_additions(broker);
}

}  // namespace released::v0_3
