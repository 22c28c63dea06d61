// The rules of a queue, written once over a table that one thread has at a time: in memory, or in
// SQLite. Only the oldest message of a session is in play, and the rest are `behind` it. All that
// time does to a message is one `due` time, so a claim reads only what is due and what it takes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "activo/mq/detail/limits.hpp"
#include "activo/mq/store.hpp"

namespace activo::mq::detail {

// These numbers are stored.
enum class Stage { ready = 0, locked = 1, scheduled = 2, behind = 3, dead = 4 };

// Times are milliseconds on the table's clock.
inline constexpr std::int64_t no_time = (std::numeric_limits<std::int64_t>::max)();

struct Row {
  std::int64_t id = 0;  // Grows in the order of sending.
  Stage stage = Stage::ready;
  int priority = 0;
  std::string session;
  std::int64_t owner = 0;  // The receiver that has its session, if any.
  std::int64_t token = 0;
  int deliveries = 0;
  std::int64_t sent = 0;
  std::int64_t start = 0;
  std::int64_t expires = no_time;
  std::int64_t due = no_time;
};

struct Content {
  Message message;
  std::string checkpoint{};
  std::string reason{};
  std::string error{};
  bool is_damaged = false;  // Only the body of `message` could be read.
};

enum class Note { checkpoint, reason, error };

// For `Table`, see MemoryTable.
template <class Table>
class Ledger final : public Store {
 public:
  template <class... Args>
  explicit Ledger(QueueOptions options, Args&&... args)
      : options_(std::move(options)), table_(std::forward<Args>(args)...) {}

  const QueueOptions& options() const override { return options_; }

  void send(const std::vector<Message>& messages) override {
    table_.transact([&](std::int64_t now) {
      const std::int64_t window = options_.duplicate_window.count();
      std::vector<const Message*> fresh;
      std::set<std::string_view> ids;
      for (const Message& message : messages) {
        if (message.id.empty() || window == 0 ||
            (!table_.has_seen(message.id, now) && ids.insert(message.id).second)) {
          fresh.push_back(&message);
        }
      }
      if (options_.max_length > 0) make_room(fresh.size(), now);
      if (!ids.empty()) table_.forget_ids(now);
      for (const std::string_view id : ids) table_.remember(std::string{id}, now + window);
      for (const Message* message : fresh) add(*message, now);
    });
  }

  Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    Claims found;
    table_.transact([&](std::int64_t now) {
      found.look_again = (std::min)(Millis{catch_up(now) - now}, Table::poll_interval);
      // A damaged row may have hidden good ones.
      while (claim_first(receiver, token, max, now, found.claims) > 0 && found.claims.empty()) {
      }
    });
    return found;
  }

  void change(std::vector<Change>& changes) override {
    table_.transact([&](std::int64_t now) {
      for (Change& change : changes) {
        std::optional<Row> row = table_.find(change.lock.message);
        change.applied =
            row && row->stage == Stage::locked && row->token == change.lock.token && row->due > now;
        if (change.applied) apply(change, *row, now);
      }
    });
  }

  void hold_sessions(std::int64_t receiver, bool keep) override {
    table_.transact([&](std::int64_t now) {
      for (const Stage stage : {Stage::ready, Stage::scheduled}) {
        for (Row& row : table_.first(stage, receiver, any_count)) {
          if (!keep) row.owner = 0;
          offer(row, now);
        }
      }
    });
  }

  Counts counts() override {
    Counts counts;
    table_.transact([&](std::int64_t now) {
      catch_up(now);
      counts = {table_.count(Stage::ready) + table_.count(Stage::behind),
                table_.count(Stage::locked), table_.count(Stage::scheduled),
                table_.count(Stage::dead)};
      if (const auto oldest = table_.oldest_ready()) {
        counts.oldest_age = bounded(Millis{now - oldest->sent});
      }
    });
    return counts;
  }

  std::vector<DeadLetter> dead_letters(std::size_t max) override {
    std::vector<DeadLetter> letters;
    table_.transact([&](std::int64_t now) {
      catch_up(now);
      for (const Row& row : table_.first(Stage::dead, 0, max)) {
        Content content = table_.content(row.id);
        if (content.is_damaged) content.reason = reason_damaged;
        letters.push_back({std::move(content.message), std::move(content.reason),
                           std::move(content.error), row.deliveries});
      }
    });
    return letters;
  }

  std::size_t requeue_dead_letters() override {
    std::size_t count = 0;
    table_.transact([&](std::int64_t now) {
      catch_up(now);
      for (const Row& row : table_.first(Stage::dead, 0, any_count)) {
        const Content content = table_.content(row.id);
        if (content.is_damaged) continue;
        table_.erase(row.id);
        const std::int64_t id = add(content.message, now, false);
        if (!content.checkpoint.empty()) table_.set(id, Note::checkpoint, content.checkpoint);
        ++count;
      }
      count_length(static_cast<std::int64_t>(count));
    });
    return count;
  }

 private:
  std::int64_t lock_end(std::int64_t now) const { return now + options_.lock_duration.count(); }

  // Takes up to `max` rows, and returns how many. Those that are damaged are buried.
  std::size_t claim_first(std::int64_t receiver, std::int64_t token, std::size_t max,
                          std::int64_t now, std::vector<Claim>& claims) {
    std::vector<Row> rows = table_.first(Stage::ready, 0, max);
    for (Row& own : table_.first(Stage::ready, receiver, max)) rows.push_back(std::move(own));
    std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) {
      return a.priority != b.priority ? a.priority > b.priority : a.id < b.id;
    });
    rows.resize((std::min)(rows.size(), max));
    for (Row& row : rows) {
      ++row.deliveries;
      Content content = table_.content(row.id);
      if (content.is_damaged) {
        bury(row, reason_damaged, now);
        continue;
      }
      row.stage = Stage::locked;
      row.owner = row.session.empty() ? 0 : receiver;
      row.token = token;
      row.due = lock_end(now);
      table_.update(row);
      claims.push_back({{row.id, token},
                        std::move(content.message),
                        row.deliveries,
                        std::move(content.checkpoint)});
    }
    return rows.size();
  }

  // The length is kept only where it is limited.
  void count_length(std::int64_t change) {
    if (options_.max_length > 0) table_.add_length(change);
  }

  void make_room(std::size_t count, std::int64_t now) {
    catch_up(now);
    if (count > 0 && table_.length() + count > options_.max_length) {
      throw QueueFull{"activo::mq: the queue is at its limit of " +
                      std::to_string(options_.max_length) + " messages"};
    }
    count_length(static_cast<std::int64_t>(count));
  }

  std::int64_t add(const Message& message, std::int64_t now, bool timed = true) {
    Row row;
    row.priority = static_cast<int>(message.priority);
    row.session = message.session;
    row.sent = now;
    if (timed && message.delay.count() > 0) row.start = now + message.delay.count();
    if (timed && message.time_to_live.count() > 0) row.expires = now + message.time_to_live.count();
    if (!row.session.empty() && table_.session_head(row.session)) {
      row.stage = Stage::behind;
      row.due = row.expires;
    } else {
      put_in_play(row, now);
    }
    return table_.insert(std::move(row), message);
  }

  void put_in_play(Row& row, std::int64_t now) const {
    row.stage = row.start > now ? Stage::scheduled : Stage::ready;
    const std::int64_t kept_until = row.owner != 0 ? lock_end(now) : no_time;
    row.due = (std::min)(row.expires, row.start > now ? row.start : kept_until);
  }

  void offer(Row& row, std::int64_t now) {
    put_in_play(row, now);
    table_.update(row);
  }

  void apply(const Change& change, Row& row, std::int64_t now) {
    switch (change.action) {
      case Action::complete:
        table_.erase(row.id);
        return leave(row, now);
      case Action::abandon:
        row.start = change.delay.count() > 0 ? now + change.delay.count() : 0;
        return fail(row, change.text, now);
      case Action::release:
        --row.deliveries;
        return offer(row, now);
      case Action::dead_letter:
        return bury(row, change.text, now);
      case Action::renew:
        row.due = lock_end(now);
        return table_.update(row);
      case Action::checkpoint:
        return table_.set(row.id, Note::checkpoint, change.text);
    }
  }

  void fail(Row& row, const std::string& error, std::int64_t now) {
    if (!error.empty()) table_.set(row.id, Note::error, error);
    if (row.deliveries >= options_.max_deliveries) return bury(row, reason_max_deliveries, now);
    offer(row, now);
  }

  // A dead row has no priority, session or owner, so the dead are in order of age.
  void bury(const Row& row, const std::string& reason, std::int64_t now) {
    Row dead;
    dead.id = row.id;
    dead.stage = Stage::dead;
    dead.deliveries = row.deliveries;
    table_.update(dead);
    table_.set(row.id, Note::reason, reason);
    leave(row, now);
  }

  // `row` is gone from the queue. The next of its session takes its place, and its owner.
  void leave(const Row& row, std::int64_t now) {
    count_length(-1);
    if (row.session.empty() || row.stage == Stage::behind) return;
    if (std::optional<Row> next = table_.session_head(row.session)) {
      next->owner = row.owner;
      offer(*next, now);
    }
  }

  // Does all that is due, and returns when the next thing is.
  std::int64_t catch_up(std::int64_t now) {
    while (std::optional<Row> row = table_.first_due()) {
      if (row->due > now) return row->due;
      if (row->stage == Stage::locked) {
        row->owner = 0;
        fail(*row, "the lock expired", now);
      } else if (row->expires <= now) {
        bury(*row, reason_expired, now);
      } else {
        if (row->stage == Stage::ready) row->owner = 0;
        offer(*row, now);
      }
    }
    return no_time;
  }

  const QueueOptions options_;
  Table table_;
};

}  // namespace activo::mq::detail
