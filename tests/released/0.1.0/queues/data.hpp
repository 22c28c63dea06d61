// The plain structs with their defaults and their order, the constants and the exceptions.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <type_traits>

#include <activo/mq/conformance.hpp>
#include <activo/mq/postgres_broker.hpp>

#include "shortcuts.hpp"

namespace released {

static_assert(std::string_view{mq::reason_max_deliveries} == "max_deliveries");
static_assert(std::string_view{mq::reason_expired} == "expired");

// The functions that are stored on a PostgreSQL server know these numbers.
static_assert(static_cast<int>(mq::Store::Action::complete) == 0);
static_assert(static_cast<int>(mq::Store::Action::abandon) == 1);
static_assert(static_cast<int>(mq::Store::Action::release) == 2);
static_assert(static_cast<int>(mq::Store::Action::dead_letter) == 3);
static_assert(static_cast<int>(mq::Store::Action::renew) == 4);
static_assert(static_cast<int>(mq::Store::Action::checkpoint) == 5);

static_assert(std::is_convertible_v<mq::LockLost*, activo::Error*>);
static_assert(std::is_convertible_v<mq::BrokerError*, activo::Error*>);
static_assert(std::is_convertible_v<mq::OutcomeUnknown*, mq::BrokerError*>);

static_assert(std::is_copy_constructible_v<mq::Queue> && std::is_copy_assignable_v<mq::Queue>);
static_assert(std::is_nothrow_move_constructible_v<mq::Delivery>);
static_assert(std::is_nothrow_move_assignable_v<mq::Delivery>);
static_assert(!std::is_copy_constructible_v<mq::Delivery>);
static_assert(std::has_virtual_destructor_v<mq::Broker>);
static_assert(std::has_virtual_destructor_v<mq::Store>);

inline void check_message() {
  const mq::Message none;
  EXPECT(none.body.empty() && none.id.empty() && none.properties.empty() && none.session.empty());
  EXPECT(none.reply_to.empty() && none.correlation_id.empty());
  EXPECT(none.priority == activo::Priority::normal && none.delay == 0s && none.time_to_live == 0s);

  const std::map<std::string, std::string> properties{{"k", "v"}};
  const mq::Message m{"a", "b", properties, activo::Priority{3}, "c", "d", "e", 4ms, 5ms};
  EXPECT(m.body == "a" && m.id == "b" && m.properties == properties);
  EXPECT(m.priority == activo::Priority{3} && m.session == "c" && m.reply_to == "d");
  EXPECT(m.correlation_id == "e" && m.delay.count() == 4 && m.time_to_live.count() == 5);
}

inline void check_queue_options() {
  const mq::QueueOptions usual;
  EXPECT(usual.lock_duration == 60s && usual.max_deliveries == 10 && usual.max_length == 0);
  EXPECT(usual.max_body_size == 1'048'576 && usual.duplicate_window == 10min);
  EXPECT(usual.label.empty());

  const mq::QueueOptions o{1ms, 2, 3, 4, 5ms, "six"};
  EXPECT(o.lock_duration.count() == 1 && o.max_deliveries == 2 && o.max_length == 3);
  EXPECT(o.max_body_size == 4 && o.duplicate_window.count() == 5 && o.label == "six");
}

inline void check_counts_and_dead_letters() {
  const mq::Counts zero;
  EXPECT(zero.ready + zero.locked + zero.scheduled + zero.dead == 0 && zero.oldest_age == 0s);
  const mq::Counts c{1, 2, 3, 4, 5ms};
  EXPECT(c.ready == 1 && c.locked == 2 && c.scheduled == 3 && c.dead == 4);
  EXPECT(c.oldest_age.count() == 5);

  const mq::DeadLetter blank;
  EXPECT(blank.message.body.empty() && blank.reason.empty() && blank.last_error.empty());
  EXPECT(blank.delivery_count == 0);
  const mq::DeadLetter d{mq::Message{"a"}, "b", "c", 4};
  EXPECT(d.message.body == "a" && d.reason == "b" && d.last_error == "c" && d.delivery_count == 4);
}

inline void check_processor_options() {
  const mq::ProcessorOptions usual;
  EXPECT(usual.max_concurrent_calls == 1 && usual.auto_complete && !usual.on_error);
  EXPECT(usual.min_concurrent_calls == 0 && usual.scale_down_after == 30s);
  EXPECT(usual.retry_delay == 100ms);

  const mq::ProcessorOptions o{5, false, [](const std::exception_ptr&) {}, 2, 3ms, 4ms};
  EXPECT(o.max_concurrent_calls == 5 && !o.auto_complete && o.on_error);
  EXPECT(o.min_concurrent_calls == 2 && o.scale_down_after == 3ms && o.retry_delay == 4ms);
}

inline void check_postgres_options() {
  const mq::PostgresOptions usual;
  EXPECT(usual.max_connections == 4 && usual.timeout == 10s && usual.poll_interval == 2s);
  const mq::PostgresOptions o{1, 2ms, 3ms};
  EXPECT(o.max_connections == 1 && o.timeout == 2ms && o.poll_interval == 3ms);
}

inline void check_store_structs() {
  EXPECT(mq::Store::Lock{}.message == 0 && mq::Store::Lock{}.token == 0);
  const mq::Store::Lock lock{1, 2};
  EXPECT(lock.message == 1 && lock.token == 2);
  static_assert(std::is_same_v<decltype(lock.message), std::int64_t>);
  static_assert(std::is_same_v<decltype(lock.token), std::int64_t>);

  const mq::Store::Claim blank;
  EXPECT(blank.lock.token == 0 && blank.delivery_count == 0 && blank.checkpoint.empty());
  const mq::Store::Claim claim{lock, mq::Message{"a"}, 3, "b"};
  EXPECT(claim.lock.token == 2 && claim.message.body == "a" && claim.delivery_count == 3);
  EXPECT(claim.checkpoint == "b");

  EXPECT(mq::Store::Claims{}.claims.empty() && mq::Store::Claims{}.look_again == 1s);
  const mq::Store::Claims claims{{claim}, 4ms};
  EXPECT(claims.claims.size() == 1 && claims.look_again == 4ms);

  const mq::Store::Change usual;
  EXPECT(usual.lock.token == 0 && usual.action == mq::Store::Action::complete);
  EXPECT(usual.text.empty() && usual.delay == 0s && !usual.applied && !usual.error);
  const mq::Store::Change change{lock, mq::Store::Action::renew, "a", 5ms, true, mishap()};
  EXPECT(change.lock.token == 2 && change.action == mq::Store::Action::renew);
  EXPECT(change.text == "a" && change.delay == 5ms && change.applied && change.error);
}

inline void check_conformance_struct() {
  const mq::ConformanceCheck blank;
  EXPECT(blank.name.empty() && !blank.per_partition && !blank.run);
  const mq::ConformanceCheck check{"a", true, [](mq::Broker&) {}};
  EXPECT(check.name == "a" && check.per_partition && check.run);
}

inline void check_data() {
  EXPECT(std::string{mq::LockLost{"why"}.what()} == "why");
  EXPECT(!std::string{mq::LockLost{}.what()}.empty());
  EXPECT(std::string{mq::BrokerError{"why"}.what()} == "why");
  EXPECT(std::string{mq::OutcomeUnknown{"why"}.what()} == "why");
  check_message();
  check_queue_options();
  check_counts_and_dead_letters();
  check_processor_options();
  check_postgres_options();
  check_store_structs();
  check_conformance_struct();
}

}  // namespace released
