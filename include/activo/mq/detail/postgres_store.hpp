// One queue on a PostgreSQL server: the calls of the functions in postgres_schema.hpp.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/detail/head.hpp"
#include "activo/mq/detail/postgres_janitor.hpp"
#include "activo/mq/detail/postgres_listener.hpp"
#include "activo/mq/detail/requeue.hpp"

namespace activo::mq::detail {

// What the queues of one broker share.
struct PostgresServer {
  PostgresServer(std::shared_ptr<PostgresPool> connections, std::string table,
                 const std::string& address, Millis timeout)
      : pool(std::move(connections)),
        queues_table(std::move(table)),
        listener(address, timeout),
        janitor(pool) {}

  const std::shared_ptr<PostgresPool> pool;
  const std::string queues_table;  // With its schema.
  PostgresListener listener;
  PostgresJanitor janitor;
};

// Selects from `source`, where `q.id` is the queue's number and the values begin at $5. That number
// may be another queue's by now, if the tables were made again or the search_path finds others.
// Then nothing runs and there is no row. Otherwise a `source` without rows gives one row of nulls.
#define ACTIVO_DETAIL_ON_QUEUE(source)                        \
  "SELECT r.* FROM activo_queues q LEFT JOIN LATERAL " source \
  " r ON true "                                               \
  "WHERE q.id = $1 AND q.name = $2 AND q.label = $3 AND q.tableoid = to_regclass($4)"

class PostgresStore final : public Store {
 public:
  PostgresStore(std::shared_ptr<PostgresServer> server, std::int64_t id, std::string name,
                QueueOptions options, Millis poll_interval)
      : server_(std::move(server)),
        id_(id),
        name_(std::move(name)),
        options_(std::move(options)),
        poll_interval_(poll_interval) {
    server_->listener.watch(id_, this);
  }
  PostgresStore(const PostgresStore&) = delete;
  PostgresStore& operator=(const PostgresStore&) = delete;
  ~PostgresStore() override { server_->listener.watch(id_, nullptr); }

  const QueueOptions& options() const override { return options_; }

  void send(const std::vector<Message>& messages) override {
    const bool plain = options_.max_length == 0 &&
                       std::all_of(messages.begin(), messages.end(), [](const Message& m) {
                         return m.session.empty() && m.id.empty();
                       });
    const auto column = [&](auto field) { return wire::array(messages, field); };
    run(ACTIVO_DETAIL_ON_QUEUE("activo_send(q.id, $5, $6, $7, $8, $9, $10, $11, $12)"),
        wire::of(plain), column(priority_of), column(std::mem_fn(&Message::session)),
        column(std::mem_fn(&Message::id)), column([](const Message& m) { return m.delay.count(); }),
        column([](const Message& m) { return m.time_to_live.count(); }), column(encode_head),
        column(std::mem_fn(&Message::body)));
    server_->listener.announce(id_);
  }

  Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    for (;;) {
      std::vector<Change> damaged;
      Claims found = claim_first(receiver, token, max, damaged);
      if (damaged.empty()) return found;
      try {
        change(damaged);
      } catch (const BrokerError&) {
        // The good ones are locked and counted already. The others return when their locks expire.
        if (found.claims.empty()) throw;
      }
      if (!found.claims.empty()) return found;
    }
  }

  void change(std::vector<Change>& changes) override {
    const auto column = [&](auto field) { return wire::array(changes, field); };
    const Rows rows = run(ACTIVO_DETAIL_ON_QUEUE("activo_change(q.id, $5, $6, $7, $8, $9, $10)"),
                          wire::of(options_.max_length > 0),
                          column([](const Change& c) { return c.lock.message; }),
                          column([](const Change& c) { return c.lock.token; }),
                          column([](const Change& c) { return static_cast<int>(c.action); }),
                          column([](const Change& c) { return c.delay.count(); }),
                          column(std::mem_fn(&Change::text)));
    for (int i = 0; i < count_of(rows); ++i) {
      Change& made = changes.at(static_cast<std::size_t>(rows.number(i, 0) - 1));
      made.applied = true;
      if (made.action == Action::abandon || made.action == Action::release)
        server_->listener.announce(id_);
    }
  }

  void hold_sessions(std::int64_t receiver, bool keep) override {
    run(ACTIVO_DETAIL_ON_QUEUE("activo_hold_sessions(q.id, $5, $6, $7)"), wire::of(receiver),
        wire::of(keep), lock_duration());
    if (!keep) server_->listener.announce(id_);
  }

  Counts counts() override {
    catch_up();
    const Rows rows = run(ACTIVO_DETAIL_ON_QUEUE(R"((
      SELECT ready + behind, locked, scheduled, dead, activo_now() - oldest AS age FROM
        (SELECT count(*) AS ready, min(sent) AS oldest FROM activo_messages
         WHERE queue = $1 AND stage = 0) a,
        (SELECT count(*) AS behind FROM activo_messages
         WHERE queue = $1 AND session IS NOT NULL AND stage = 3) b,
        (SELECT count(*) FILTER (WHERE stage = 1) AS locked,
                count(*) FILTER (WHERE stage = 2) AS scheduled FROM activo_messages
         WHERE queue = $1 AND due IS NOT NULL) c,
        (SELECT count(*) AS dead FROM activo_messages WHERE queue = $1 AND stage = 4) d))"));
    const auto count = [&](int column) { return static_cast<std::size_t>(rows.number(0, column)); };
    return {count(0), count(1), count(2), count(3), bounded(Millis{rows.number(0, 4)})};
  }

  std::vector<DeadLetter> dead_letters(std::size_t max) override {
    catch_up();
    const Rows rows = run(ACTIVO_DETAIL_ON_QUEUE(R"((
      SELECT id, head, body, reason, error, deliveries FROM activo_messages
      WHERE queue = q.id AND stage = 4 ORDER BY id LIMIT $5))"),
                          wire::of(static_cast<std::int64_t>(max)));
    std::vector<DeadLetter> letters;
    letters.reserve(static_cast<std::size_t>(rows.size()));
    for (int i = 0; i < count_of(rows); ++i) {
      DeadLetter& letter =
          letters.emplace_back(DeadLetter{Message{rows.text(i, 2)}, rows.text(i, 3),
                                          rows.text(i, 4), static_cast<int>(rows.number(i, 5))});
      if (!decode_head(rows.bytes(i, 1), letter.message)) letter.reason = reason_damaged;
    }
    return letters;
  }

  // In slices, so that no call outlasts the time-out. Those that die meanwhile stay dead.
  std::size_t requeue_dead_letters() override {
    catch_up();
    const std::int64_t last =
        run(ACTIVO_DETAIL_ON_QUEUE(
                "(SELECT max(id) FROM activo_messages WHERE queue = q.id AND stage = 4)"))
            .number(0, 0);
    return requeue_in_parts([&](std::size_t& count) {
      for (std::int64_t done = 0; done < last;) done = requeue_slice(done, last, count);
    });
  }

 private:
  static int priority_of(const Message& message) { return static_cast<int>(message.priority); }

  // For rows whose first column is never zero.
  static int count_of(const Rows& rows) { return rows.number(0, 0) == 0 ? 0 : rows.size(); }

  template <class... Values>
  Rows run(const char* on_queue, Values... values) {
    std::vector<std::string> all{wire::of(id_), name_, options_.label, server_->queues_table};
    (all.push_back(std::move(values)), ...);
    Rows rows = server_->pool->run(on_queue, all);
    if (rows.size() > 0) return rows;
    throw QueueGone{postgres_prefix + ("the queue '" + name_) +
                    "' has been removed or replaced since it was opened"};
  }

  // Adds to `damaged` what will set aside the claimed rows that cannot be decoded.
  Claims claim_first(std::int64_t receiver, std::int64_t token, std::size_t max,
                     std::vector<Change>& damaged) {
    const Rows rows =
        run(ACTIVO_DETAIL_ON_QUEUE("activo_claim(q.id, $5, $6, $7, $8)"), wire::of(receiver),
            wire::of(token), wire::of(static_cast<std::int64_t>(max)), lock_duration());
    Claims found{{}, poll_interval_};
    if (count_of(rows) == 0 && !rows.bytes(0, 1).empty()) {
      found.look_again = std::clamp(Millis{rows.number(0, 1)}, Millis{1}, poll_interval_);
    }
    for (int i = 0; i < count_of(rows); ++i) {
      Claim claim{{rows.number(i, 0), token},
                  Message{rows.text(i, 3)},
                  static_cast<int>(rows.number(i, 1)),
                  rows.text(i, 4)};
      if (decode_head(rows.bytes(i, 2), claim.message)) {
        found.claims.push_back(std::move(claim));
      } else {
        damaged.push_back({claim.lock, Action::dead_letter, reason_damaged});
      }
    }
    server_->janitor.count(found.claims.size());
    std::sort(found.claims.begin(), found.claims.end(), [](const Claim& a, const Claim& b) {
      return std::pair{b.message.priority, a.lock.message} <
             std::pair{a.message.priority, b.lock.message};
    });
    return found;
  }

  // Takes the next ones beyond the number `done`, adds to `count`, and returns how far it got.
  std::int64_t requeue_slice(std::int64_t done, std::int64_t last, std::size_t& count) {
    const Rows rows = run(ACTIVO_DETAIL_ON_QUEUE(R"((
      SELECT id, head FROM activo_messages WHERE queue = q.id AND stage = 4 AND id > $5 AND id <= $6
      ORDER BY id LIMIT 500))"),
                          wire::of(done), wire::of(last));
    if (count_of(rows) == 0) return last;
    std::vector<std::int64_t> ids;
    std::vector<Message> heads;
    for (int i = 0; i < rows.size(); ++i) {
      if (Message head; decode_head(rows.bytes(i, 1), head)) {
        ids.push_back(rows.number(i, 0));
        heads.push_back(std::move(head));
      }
    }
    const Rows moved =
        run(ACTIVO_DETAIL_ON_QUEUE("activo_requeue(q.id, $5, $6, $7)"),
            wire::array(ids, [](std::int64_t id) { return id; }), wire::array(heads, priority_of),
            wire::array(heads, std::mem_fn(&Message::session)));
    count += static_cast<std::size_t>(moved.number(0, 0));
    server_->listener.announce(id_);
    return rows.number(rows.size() - 1, 0);
  }

  std::string lock_duration() const {
    return wire::of(std::int64_t{options_.lock_duration.count()});
  }
  void catch_up() { run(ACTIVO_DETAIL_ON_QUEUE("activo_catch_up(q.id)")); }

  const std::shared_ptr<PostgresServer> server_;
  const std::int64_t id_;
  const std::string name_;
  const QueueOptions options_;
  const Millis poll_interval_;
};

#undef ACTIVO_DETAIL_ON_QUEUE

}  // namespace activo::mq::detail
