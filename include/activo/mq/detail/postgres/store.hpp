// A Store whose members call the functions on a PostgreSQL server.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/detail/client/receiver.hpp"
#include "activo/mq/detail/postgres/changes.hpp"
#include "activo/mq/detail/postgres/guest.hpp"
#include "activo/mq/detail/postgres/queue.hpp"
#include "activo/mq/detail/postgres/server.hpp"
#include "activo/mq/detail/stores/head.hpp"
#include "activo/mq/detail/stores/in_parts.hpp"
#include "activo/mq/detail/stores/stage.hpp"

#define ACTIVO_DETAIL_ENTRY                                                                 \
  "SELECT number, stage, deliveries, head, body, checkpoint, reason, error, result, sent, " \
  "start, locked, holder "

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class PostgresStore final : public ManagedStore {
 public:
  // `row` is from PostgresQueue::row_named.
  PostgresStore(std::shared_ptr<PostgresServer> server, std::string schema, const std::string& name,
                const Rows& row)
      : server_(std::move(server)),
        queue_(server_->pool, name, row),
        guest_(queue_, std::move(schema)) {
    server_->listener.watch(queue_.number, *this);
  }
  PostgresStore(const PostgresStore&) = delete;
  PostgresStore& operator=(const PostgresStore&) = delete;
  ~PostgresStore() override { server_->listener.forget(*this); }

  const QueueOptions& options() const override { return queue_.options(); }
  void refresh() override { queue_.refresh(); }

  void set_options(const QueueOptions& o) override {
    queue_.with_options([&](const Call& call) {
      const bool toggles = (o.max_length > 0) != (call.options.max_length > 0);
      call("SELECT activo_set_options($1, $2, $3, $4, $5, $6)", wire::of(toggles),
           wire::array(numbers_of(o)), o.label);
    });
    announce();
    fresh_options(*this);
  }

  void send(const std::vector<Message>& messages) override { add(messages); }
  bool send_if_new(const Message& message) override { return add({message}) > 0; }

  void set_paused(bool paused) override {
    queue_.run("SELECT activo_set_paused($1, $2, $3, $4)", wire::of(paused));
    announce();
  }

  bool is_paused() override {
    return queue_.run("SELECT (activo_enter($1, $2, $3)).paused").number(0, 0) != 0;
  }

  PostgresGuest& guest() noexcept { return guest_; }

  Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    return claim_whole(receiver, token, max, false);
  }

  Claims claim_together(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    return claim_whole(receiver, token, max, true);
  }

  bool single_out(Lock lock) override {
    const Rows is_held = queue_.run("SELECT activo_single_out($1, $2, $3, $4, $5)",
                                    wire::of(lock.message), wire::of(lock.token));
    return is_held.number(0, 0) != 0;
  }

  void change(std::vector<Change>& changes) override {
    const auto in_transactions = guest_.completions().among(changes);
    if (has_sessions_ || !in_transactions.empty() || !delete_as_one_run(queue_, changes))
      make_changes(queue_, changes, in_transactions);
    const auto is_news = [this](const Change& c) {
      return c.applied && makes_way(c.action, options());
    };
    if (std::any_of(changes.begin(), changes.end(), is_news)) announce();
  }

  void hold_sessions(std::int64_t receiver, bool keep) override {
    queue_.run("SELECT activo_hold_sessions($1, $2, $3, $4, $5)", wire::of(receiver),
               wire::of(keep));
    if (!keep) announce();
  }

  Counts counts() override {
    const Rows rows = queue_.run("SELECT * FROM activo_counts($1, $2, $3, $4)", prepare_to_look());
    const auto count = [&](int column) { return static_cast<std::size_t>(rows.number(0, column)); };
    const auto span = [&](int column) { return bounded(Millis{rows.number(0, column)}); };
    return {count(0), count(1), count(2), count(3), span(4), count(5), span(6)};
  }

  std::vector<Entry> peek(State state, std::size_t max, std::int64_t after) override {
    const Rows rows = page(ACTIVO_DETAIL_ENTRY "FROM activo_peek($1, $2, $3, $4, $5, $6, $7)",
                           prepare_to_look(), state, after, max);
    std::vector<Entry> entries(static_cast<std::size_t>(rows.size()));
    for (int i = 0; i < rows.size(); ++i) entries[static_cast<std::size_t>(i)] = entry_in(rows, i);
    return entries;
  }

  std::optional<Entry> find(const std::string& id) override {
    queue_.catch_up();
    const Rows rows = queue_.run(ACTIVO_DETAIL_ENTRY "FROM activo_entry($1, $2, $3, $4)", id);
    return rows.size() == 0 ? std::nullopt : std::optional{entry_in(rows, 0)};
  }

  std::vector<DeadLetter> dead_letters(std::size_t max) override {
    return dead_letters_of(peek(State::dead, max, 0));
  }

  bool remove(std::int64_t number) override {
    return is_possible(number) && remove_some({number}, {0, 1, 2, 3, 4, 7}) > 0;
  }

  bool release_lock(std::int64_t number) override {
    return is_possible(number) &&
           changed(queue_.run("SELECT activo_release($1, $2, $3, $4)", wire::of(number))) > 0;
  }

  // The newest messages go first, because removing the first message of a session would change the
  // state of the next.
  std::size_t purge(State state) override {
    std::vector<Numbers> slices = slices_of(state);
    return in_parts("purge", [&](std::size_t& count) {
      for (; !slices.empty(); slices.pop_back()) {
        // Dead letters are in no session. They go oldest first within a slice, the order in which a
        // requeue locks them, so that the two cannot deadlock.
        if (state != State::dead) std::reverse(slices.back().begin(), slices.back().end());
        count += remove_some(slices.back(), stages_of(state));
      }
    });
  }

  bool requeue(std::int64_t number) override {
    queue_.catch_up();
    return is_possible(number) && requeue_some({number}) > 0;
  }

  // Messages that are dead-lettered during this call may stay dead.
  std::size_t requeue_dead_letters() override {
    const std::vector<Numbers> slices = slices_of(State::dead);
    return in_parts("requeue", [&](std::size_t& count) {
      for (const Numbers& slice : slices) count += requeue_some(slice);
    });
  }

  void send_every(const std::string& name, Millis period, const Message& m) override {
    queue_.with_options([&](const Call& call) {
      check_body(m, call.options);
      call("SELECT activo_send_every($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)", name,
           wire::of(std::int64_t{period.count()}), wire::of(priority_of(m)), wire::of(delay_of(m)),
           wire::of(life_of(m)), m.session, m.id, encode_head(m), m.body);
    });
    announce();
  }

  bool cancel_every(const std::string& name) override {
    return queue_.run("SELECT activo_cancel_every($1, $2, $3, $4)", name).number(0, 0) != 0;
  }

  std::vector<Schedule> list_schedules() override {
    queue_.catch_up();
    const Rows rows = queue_.run(R"(
        SELECT name, period, greatest(next, (activo_now() / period + 1) * period), head, body
        FROM activo_schedules WHERE queue = (SELECT (activo_enter($1, $2, $3)).id) ORDER BY name)");
    std::vector<Schedule> all;
    for (int i = 0; i < rows.size(); ++i) {
      all.push_back({rows.text(i, 0), Millis{rows.number(i, 1)}, wall_time(rows.number(i, 2)),
                     Message{rows.text(i, 4)}});
      decode_head(rows.bytes(i, 3), all.back().message);
    }
    return all;
  }

  // Returns whether the queue was still there. The first call is a rehearsal, so that a missing
  // right or an open transaction fails the deletion before any message is purged.
  bool delete_queue() {
    const char* const sql = "SELECT activo_delete_queue($1, $2, $3, $4)";
    try {
      queue_.run(sql, wire::of(true));
    } catch (const QueueGone&) {
      return false;
    }
    return purge_and_delete(*this, [&] { queue_.run(sql, wire::of(false)), announce(); });
  }

 private:
  using Call = PostgresQueue::Call;
  using Numbers = std::vector<std::int64_t>;

  static std::int64_t priority_of(const Message& m) { return static_cast<int>(m.priority); }
  static std::int64_t delay_of(const Message& m) { return m.delay.count(); }
  static std::int64_t life_of(const Message& m) { return m.time_to_live.count(); }

  static bool needs_no_rule(const Message& m) {
    return m.session.empty() && m.id.empty() && delay_of(m) + life_of(m) == 0;
  }

  // Whether a message could have this number. Any other number would overflow the key of the
  // message's advisory lock, or give the key of another lock.
  static bool is_possible(std::int64_t number) { return number > 0 && number >> 55U == 0; }

  static Numbers stages_of(State state) {
    Numbers stages{static_cast<int>(stage_of(state))};
    if (state == State::ready) stages.push_back(static_cast<int>(Stage::behind));
    return stages;
  }

  static Entry entry_in(const Rows& rows, int i) {
    Entry entry{rows.number(i, 0),        state_of(Stage{static_cast<int>(rows.number(i, 1))}),
                Message{rows.text(i, 4)}, static_cast<int>(rows.number(i, 2)),
                rows.text(i, 5),          rows.text(i, 6),
                rows.text(i, 7),          rows.text(i, 8)};
    set_history(entry, rows.number(i, 9), rows.number(i, 10), rows.number(i, 11), rows.text(i, 12));
    if (!decode_head(rows.bytes(i, 3), entry.message)) entry.reason = reason_damaged;
    return entry;
  }

  void announce() { server_->listener.announce(queue_.number); }

  // Returns how many were not duplicates.
  std::size_t add(const std::vector<Message>& messages) {
    const auto all_are = [&](auto kind) {
      return std::all_of(messages.begin(), messages.end(), kind);
    };
    const auto column = [&](auto field) { return wire::array(messages, field); };
    auto added = static_cast<std::int64_t>(messages.size());
    queue_.with_options([&](const Call& call) {
      for (const Message& message : messages) check_body(message, call.options);
      // These two need no function, which would cost time.
      if (call.options.max_length == 0 && all_are(has_plain_head)) {
        call(R"(INSERT INTO activo_messages (queue, sent, stage, id, priority, head, body)
                SELECT (SELECT (activo_enter($1, $2, $3)).id), (SELECT activo_now()), 0, '', 0, $4,
                       unnest($5::bytea[]))",
             std::string{plain_head}, column(std::mem_fn(&Message::body)));
        return;
      }
      if (call.options.max_length == 0 && all_are(needs_no_rule)) {
        call(R"(INSERT INTO activo_messages (queue, sent, stage, id, priority, head, body)
                SELECT (SELECT (activo_enter($1, $2, $3)).id), (SELECT activo_now()), 0, '',
                       unnest($4::int8[]), unnest($5::bytea[]), unnest($6::bytea[]))",
             column(priority_of), column(encode_head), column(std::mem_fn(&Message::body)));
        return;
      }
      const auto fits = [&] {
        added = call("SELECT activo_send_some($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
                     column(priority_of), column(std::mem_fn(&Message::session)),
                     column(std::mem_fn(&Message::id)), column(delay_of), column(life_of),
                     column(encode_head), column(std::mem_fn(&Message::body)))
                    .number(0, 0);
        return added >= 0;
      };
      if (!fits() && !(queue_.make_room() && fits())) throw_full(call.options);
    });
    announce();
    return static_cast<std::size_t>(added);
  }

  // Does the work that is due. Returns the argument `is_stale` of the functions in looking.hpp.
  std::string prepare_to_look() {
    return wire::of(queue_.catch_up() == PostgresQueue::DueWork::not_allowed);
  }

  // Claims until it has undamaged messages, or there are none.
  Claims claim_whole(std::int64_t receiver, std::int64_t token, std::size_t max, bool is_together) {
    for (;;) {
      std::vector<Change> damaged;
      Claims found = claims_in(
          queue_.run("SELECT * FROM activo_claim($1, $2, $3, $4, $5, $6, $7, $8)",
                     wire::of(receiver), wire::of(token), wire::of(static_cast<std::int64_t>(max)),
                     wire::of(is_together), server_->holder),
          token, damaged);
      if (damaged.empty()) return found;
      try {
        change(damaged);
      } catch (const BrokerError&) {
        // The good messages are locked and counted already, so they are returned. The damaged ones
        // come back when their locks expire.
        if (found.claims.empty()) throw;
      }
      if (!found.claims.empty()) return found;
    }
  }

  // For each claimed row that cannot be decoded, this adds to `damaged` a change that will
  // dead-letter the row.
  Claims claims_in(const Rows& rows, std::int64_t token, std::vector<Change>& damaged) {
    Claims found{{}, server_->look_again()};
    if (rows.number(0, 0) == 0) {
      if (!rows.bytes(0, 1).empty())
        found.look_again = std::clamp(Millis{rows.number(0, 1)}, Millis{1}, found.look_again);
      server_->vacuum.count(static_cast<std::size_t>(rows.number(0, 2)));
      return found;
    }
    found.claims.reserve(static_cast<std::size_t>(rows.size()));
    for (int i = 0; i < rows.size(); ++i) {
      Claim claim{{rows.number(i, 0), token},
                  Message{rows.text(i, 4)},
                  static_cast<int>(rows.number(i, 1)),
                  rows.text(i, 5),
                  static_cast<int>(rows.number(i, 2))};
      if (decode_head(rows.bytes(i, 3), claim.message)) {
        if (!claim.message.session.empty()) has_sessions_ = true;
        found.claims.push_back(std::move(claim));
      } else {
        damaged.push_back({claim.lock, Action::dead_letter, reason_damaged});
      }
    }
    server_->vacuum.count(found.claims.size());
    const auto comes_first = [](const Claim& a, const Claim& b) {
      return std::pair{b.message.priority, a.lock.message} <
             std::pair{a.message.priority, b.lock.message};
    };
    if (!std::is_sorted(found.claims.begin(), found.claims.end(), comes_first))
      std::sort(found.claims.begin(), found.claims.end(), comes_first);
    return found;
  }

  Rows page(const char* sql, const std::string& is_stale, State state, std::int64_t after,
            std::size_t max) {
    return queue_.run(sql, is_stale, wire::array(stages_of(state)), wire::of(after),
                      wire::of(static_cast<std::int64_t>(max)));
  }

  // The numbers of all the messages in a state, in slices that are small enough for one call to
  // handle within the time-out.
  std::vector<Numbers> slices_of(State state) {
    constexpr std::size_t page_size = 5000;
    constexpr std::size_t most_messages = 500;
    constexpr std::int64_t most_bytes = std::int64_t{8} * 1024 * 1024;
    std::vector<Numbers> slices;
    std::int64_t bytes = 0;
    const std::string is_stale = prepare_to_look();
    for (bool more = true; more;) {
      const Rows rows = page(R"(SELECT number, length(head)::int8 + length(body) +
                                  coalesce(length(checkpoint), 0)
                                FROM activo_peek($1, $2, $3, $4, $5, $6, $7))",
                             is_stale, state, slices.empty() ? 0 : slices.back().back(), page_size);
      for (int i = 0; i < rows.size(); ++i) {
        bytes += rows.number(i, 1);
        if (slices.empty() || slices.back().size() == most_messages || bytes > most_bytes) {
          slices.emplace_back();
          bytes = rows.number(i, 1);
        }
        slices.back().push_back(rows.number(i, 0));
      }
      more = static_cast<std::size_t>(rows.size()) == page_size;
    }
    return slices;
  }

  std::size_t changed(const Rows& count) {
    announce();
    return static_cast<std::size_t>(count.number(0, 0));
  }

  std::size_t remove_some(const Numbers& numbers, const Numbers& stages) {
    return changed(queue_.run("SELECT activo_remove_some($1, $2, $3, $4, $5)", wire::array(numbers),
                              wire::array(stages)));
  }

  std::size_t requeue_some(const Numbers& numbers) {
    const Rows rows =
        queue_.run("SELECT * FROM activo_dead_heads($1, $2, $3, $4)", wire::array(numbers));
    Numbers whole;
    std::vector<Message> heads;
    for (int i = 0; i < rows.size(); ++i) {
      if (Message head; decode_head(rows.bytes(i, 1), head)) {
        whole.push_back(rows.number(i, 0));
        heads.push_back(std::move(head));
      }
    }
    return changed(queue_.run("SELECT activo_requeue_some($1, $2, $3, $4, $5, $6)",
                              wire::array(whole), wire::array(heads, priority_of),
                              wire::array(heads, std::mem_fn(&Message::session))));
  }

  const std::shared_ptr<PostgresServer> server_;
  PostgresQueue queue_;
  PostgresGuest guest_;
  std::atomic<bool> has_sessions_{false};  // A claim has had one. This only chooses a statement.
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

#undef ACTIVO_DETAIL_ENTRY
