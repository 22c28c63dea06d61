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

namespace activo::mq::detail {

// What the queues of one broker share.
struct PostgresServer {
  PostgresServer(std::shared_ptr<PostgresPool> connections, const std::string& address,
                 Millis timeout)
      : pool(std::move(connections)), listener(address, timeout), janitor(pool) {}

  const std::shared_ptr<PostgresPool> pool;
  PostgresListener listener;
  PostgresJanitor janitor;
};

class PostgresStore final : public Store {
 public:
  PostgresStore(std::shared_ptr<PostgresServer> server, std::int64_t id, QueueOptions options,
                Millis poll_interval)
      : server_(std::move(server)),
        id_(id),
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
    server_->pool->run("SELECT activo_send($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                       {wire::of(id_), wire::of(plain), column(priority_of),
                        column(std::mem_fn(&Message::session)), column(std::mem_fn(&Message::id)),
                        column([](const Message& m) { return m.delay.count(); }),
                        column([](const Message& m) { return m.time_to_live.count(); }),
                        column(encode_head), column(std::mem_fn(&Message::body))});
    server_->listener.announce(id_);
  }

  Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    const Rows rows =
        server_->pool->run("SELECT * FROM activo_claim($1, $2, $3, $4, $5)",
                           {wire::of(id_), wire::of(receiver), wire::of(token),
                            wire::of(static_cast<std::int64_t>(max)), lock_duration()});
    Claims found{{}, poll_interval_};
    for (int i = 0; i < rows.size(); ++i) {
      if (rows.number(i, 0) == 0) {
        found.look_again = std::clamp(Millis{rows.number(i, 1)}, Millis{1}, poll_interval_);
      } else {
        found.claims.push_back({{rows.number(i, 0), token},
                                decode_message(rows.bytes(i, 2), rows.text(i, 3)),
                                static_cast<int>(rows.number(i, 1)),
                                rows.text(i, 4)});
      }
    }
    server_->janitor.count(found.claims.size());
    std::sort(found.claims.begin(), found.claims.end(), [](const Claim& a, const Claim& b) {
      return std::pair{b.message.priority, a.lock.message} <
             std::pair{a.message.priority, b.lock.message};
    });
    return found;
  }

  void change(std::vector<Change>& changes) override {
    const auto column = [&](auto field) { return wire::array(changes, field); };
    const Rows rows =
        server_->pool->run("SELECT * FROM activo_change($1, $2, $3, $4, $5, $6, $7)",
                           {wire::of(id_), wire::of(options_.max_length > 0),
                            column([](const Change& c) { return c.lock.message; }),
                            column([](const Change& c) { return c.lock.token; }),
                            column([](const Change& c) { return static_cast<int>(c.action); }),
                            column([](const Change& c) { return c.delay.count(); }),
                            column(std::mem_fn(&Change::text))});
    for (int i = 0; i < rows.size(); ++i) {
      Change& made = changes.at(static_cast<std::size_t>(rows.number(i, 0) - 1));
      made.applied = true;
      if (made.action == Action::abandon || made.action == Action::release)
        server_->listener.announce(id_);
    }
  }

  void hold_sessions(std::int64_t receiver, bool keep) override {
    server_->pool->run("SELECT activo_hold_sessions($1, $2, $3, $4)",
                       {wire::of(id_), wire::of(receiver), wire::of(keep), lock_duration()});
    if (!keep) server_->listener.announce(id_);
  }

  Counts counts() override {
    catch_up();
    const Rows rows = server_->pool->run(R"(
      SELECT ready + behind, locked, scheduled, dead, activo_now() - oldest FROM
        (SELECT count(*) AS ready, min(sent) AS oldest FROM activo_messages
         WHERE queue = $1 AND stage = 0) a,
        (SELECT count(*) AS behind FROM activo_messages
         WHERE queue = $1 AND session IS NOT NULL AND stage = 3) b,
        (SELECT count(*) FILTER (WHERE stage = 1) AS locked,
                count(*) FILTER (WHERE stage = 2) AS scheduled FROM activo_messages
         WHERE queue = $1 AND due IS NOT NULL) c,
        (SELECT count(*) AS dead FROM activo_messages WHERE queue = $1 AND stage = 4) d)",
                                         {wire::of(id_)});
    const auto count = [&](int column) { return static_cast<std::size_t>(rows.number(0, column)); };
    return {count(0), count(1), count(2), count(3), bounded(Millis{rows.number(0, 4)})};
  }

  std::vector<DeadLetter> dead_letters(std::size_t max) override {
    catch_up();
    const Rows rows = server_->pool->run(R"(
      SELECT head, body, reason, error, deliveries FROM activo_messages
      WHERE queue = $1 AND stage = 4 ORDER BY id LIMIT $2)",
                                         {wire::of(id_), wire::of(static_cast<std::int64_t>(max))});
    std::vector<DeadLetter> letters;
    letters.reserve(static_cast<std::size_t>(rows.size()));
    for (int i = 0; i < rows.size(); ++i) {
      letters.push_back({decode_message(rows.bytes(i, 0), rows.text(i, 1)), rows.text(i, 2),
                         rows.text(i, 3), static_cast<int>(rows.number(i, 4))});
    }
    return letters;
  }

  // In slices, so that no call outlasts the time-out. Those that die meanwhile stay dead.
  std::size_t requeue_dead_letters() override {
    catch_up();
    const char* const newest = "SELECT max(id) FROM activo_messages WHERE queue = $1 AND stage = 4";
    const std::int64_t last = server_->pool->run(newest, {wire::of(id_)}).number(0, 0);
    for (std::size_t count = 0;;) {
      const Rows rows = server_->pool->run(R"(
        SELECT id, head FROM activo_messages WHERE queue = $1 AND stage = 4 AND id <= $2
        ORDER BY id LIMIT 500)",
                                           {wire::of(id_), wire::of(last)});
      if (rows.size() == 0) return count;
      std::vector<std::int64_t> ids;
      std::vector<Message> heads;
      for (int i = 0; i < rows.size(); ++i) {
        ids.push_back(rows.number(i, 0));
        heads.push_back(decode_message(rows.bytes(i, 1), {}));
      }
      const Rows moved = server_->pool->run(
          "SELECT activo_requeue($1, $2, $3, $4)",
          {wire::of(id_), wire::array(ids, [](std::int64_t id) { return id; }),
           wire::array(heads, priority_of), wire::array(heads, std::mem_fn(&Message::session))});
      count += static_cast<std::size_t>(moved.number(0, 0));
      server_->listener.announce(id_);
    }
  }

 private:
  static int priority_of(const Message& message) { return static_cast<int>(message.priority); }
  std::string lock_duration() const {
    return wire::of(std::int64_t{options_.lock_duration.count()});
  }
  void catch_up() { server_->pool->run("SELECT activo_catch_up($1)", {wire::of(id_)}); }

  const std::shared_ptr<PostgresServer> server_;
  const std::int64_t id_;
  const QueueOptions options_;
  const Millis poll_interval_;
};

}  // namespace activo::mq::detail
