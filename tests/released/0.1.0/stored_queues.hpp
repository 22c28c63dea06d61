// What the queues that 0.1.0 stored must hold, in SQLite and in PostgreSQL alike.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <activo/mq/mq.hpp>

#include "stored/contents.hpp"
#include "support/support.hpp"

namespace released {

// As in "ready/locked/scheduled/dead".
inline std::string counts_of(const mq::Queue& queue) {
  const mq::Counts c = queue.counts();
  return std::to_string(c.ready) + '/' + std::to_string(c.locked) + '/' +
         std::to_string(c.scheduled) + '/' + std::to_string(c.dead);
}

inline void check_same(const mq::QueueOptions& got, const mq::QueueOptions& wanted) {
  CHECK(got.lock_duration.count() == wanted.lock_duration.count());
  CHECK(got.max_deliveries == wanted.max_deliveries);
  CHECK(got.max_length == wanted.max_length);
  CHECK(got.max_body_size == wanted.max_body_size);
  CHECK(got.duplicate_window.count() == wanted.duplicate_window.count());
  CHECK(got.label == wanted.label);
}

inline void check_same(const mq::Message& got, const mq::Message& wanted) {
  REQUIRE(got.body == wanted.body);
  CHECK(got.id == wanted.id);
  CHECK((got.properties == wanted.properties));
  CHECK(static_cast<int>(got.priority) == static_cast<int>(wanted.priority));
  CHECK(got.session == wanted.session);
  CHECK(got.reply_to == wanted.reply_to);
  CHECK(got.correlation_id == wanted.correlation_id);
  CHECK(got.delay.count() == wanted.delay.count());
  CHECK(got.time_to_live.count() == wanted.time_to_live.count());
}

inline void check_same(const mq::DeadLetter& got, const mq::DeadLetter& wanted) {
  check_same(got.message, wanted.message);
  CHECK(got.reason == wanted.reason);
  CHECK(got.last_error == wanted.last_error);
  CHECK(got.delivery_count == wanted.delivery_count);
}

// Takes the next message, which must be this one.
inline mq::Delivery expect_next(const mq::Queue& queue, const mq::Message& message, int count = 1,
                                const std::string& checkpoint = "") {
  INFO("expecting " << message.body);
  std::optional<mq::Delivery> delivery = queue.receive(0s);
  REQUIRE(delivery.has_value());
  check_same(delivery->message(), message);
  CHECK(delivery->delivery_count() == count);
  CHECK(delivery->checkpoint() == checkpoint);
  return std::move(*delivery);
}

// This holds both the unit and the start of stored times.
inline void check_age(const mq::Queue& queue) {
  const auto since_writing = [] {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::ceil<std::chrono::seconds>(now - written_at).count();
  };
  const auto before = since_writing();
  const auto age = std::chrono::floor<std::chrono::seconds>(queue.counts().oldest_age).count();
  CHECK(age >= before - 60);  // The writing took less than a minute.
  CHECK(age <= since_writing());
}

inline void check_dead_letters(const mq::Queue& lasting, const Samples& samples) {
  const std::vector<mq::DeadLetter> dead = lasting.dead_letters(99);
  REQUIRE(dead.size() == 5);
  check_same(dead[0], {samples.rejected, with_odd_bytes("reason"), "", 1});
  check_same(dead[1], {samples.exhausted, "max_deliveries", "error \xff 3", 3});
  check_same(dead[2], {samples.expired, "expired", "", 0});
  check_same(dead[3], {samples.overdue, "expired", "", 0});
  check_same(dead[4], {samples.overdue_behind, "expired", "", 0});
}

inline void check_deliveries(const mq::Queue& lasting, const Samples& samples) {
  const mq::Message newer = sample("newer");
  const mq::Message newer_behind = sample("newer behind", 0, "busy");
  // The ids of the first two are remembered.
  lasting.send({samples.plain, samples.completed, newer, newer_behind});
  CHECK(counts_of(lasting) == "10/1/2/5");

  expect_next(lasting, samples.was_delayed).complete();
  expect_next(lasting, samples.first).complete();
  expect_next(lasting, samples.second).complete();
  expect_next(lasting, samples.plain).complete();
  expect_next(lasting, newer).complete();
  expect_next(lasting, samples.failed_once, 2, with_odd_bytes("checkpoint 1"))
      .dead_letter("enough");
  check_same(lasting.dead_letters(99).at(3), {samples.failed_once, "enough", "error \xff 1", 2});

  // The third of its session is now scheduled. Those still ready belong to receivers that died.
  CHECK(!lasting.receive(0s));
  CHECK(counts_of(lasting) == "3/1/3/6");
}

inline void check_requeuing(const mq::Queue& lasting, const Samples& samples) {
  CHECK(lasting.requeue_dead_letters() == 6);
  expect_next(lasting, samples.overdue).complete();
  expect_next(lasting, samples.exhausted, 1, with_odd_bytes("checkpoint 3")).complete();
  expect_next(lasting, samples.expired).complete();
  expect_next(lasting, samples.rejected).complete();
  expect_next(lasting, samples.failed_once, 1, with_odd_bytes("checkpoint 1")).complete();
  CHECK(!lasting.receive(0s));
  CHECK(counts_of(lasting) == "4/1/3/0");
}

inline void check_lasting(const mq::Queue& lasting) {
  const Samples samples;
  check_same(lasting.options(), lasting_options());
  REQUIRE(counts_of(lasting) == "8/1/2/5");
  check_age(lasting);
  check_dead_letters(lasting, samples);
  check_deliveries(lasting, samples);
  check_requeuing(lasting, samples);

  // The stored length has followed all this, so there is room for exactly so many.
  lasting.send(std::vector<mq::Message>(50 - 8));
  CHECK_THROWS_AS(lasting.send(mq::Message{}), QueueFull);
}

inline void check_lapsed(const mq::Queue& lapsed) {
  const Samples samples;
  check_same(lapsed.options(), lapsed_options());
  REQUIRE(counts_of(lapsed) == "2/0/0/1");
  const mq::DeadLetter spent = lapsed.dead_letters(99).at(0);
  check_same(spent.message, samples.last_lock_lapsed);
  CHECK(spent.reason == "max_deliveries");
  CHECK(spent.delivery_count == 2);

  // One id has been forgotten here, and the other is known only to the other queue.
  lapsed.send({samples.completed, samples.plain});
  expect_next(lapsed, samples.lock_lapsed, 2, with_odd_bytes("before the lapse")).complete();
  expect_next(lapsed, samples.kept).complete();
  expect_next(lapsed, samples.completed).complete();
  expect_next(lapsed, samples.plain).complete();
}

// Each kind of change works in the old tables, and with the functions that are stored with them.
inline void check_a_new_queue(mq::Broker& broker) {
  const mq::Queue queue = broker.open("new");
  const mq::Message message = sample("new", 0, "session");
  queue.send(message);
  mq::Delivery delivery = expect_next(queue, message);
  delivery.renew();
  delivery.save_checkpoint("half");
  delivery.abandon();

  const Promise<void> started;
  const Promise<void> work;
  mq::Processor processor{queue, [&](mq::Delivery&) {
                            started.set_value();
                            return work.future();
                          }};
  const bool has_started = started.future().wait_for(60s);
  processor.pause();
  work.future().cancel();
  processor.stop();
  CHECK(has_started);
  // The processor gave it back uncounted, and let go of its session.
  expect_next(broker.open("new"), message, 2, "half").abandon(1h);
  CHECK(counts_of(queue) == "0/0/1/0");
}

inline void check_stored_queues(mq::Broker& broker) {
  check_lasting(broker.open("lasting"));
  check_lapsed(broker.open("lapsed"));
  check_a_new_queue(broker);
}

}  // namespace released
