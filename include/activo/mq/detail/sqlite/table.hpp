// One queue's rows in SQLite, for one transaction. MemoryTable says what each member does. Each
// query names its index, and repeats that index's condition word for word, which a partial index
// needs.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/detail/client/limits.hpp"
#include "activo/mq/detail/sqlite/format.hpp"
#include "activo/mq/detail/table/row.hpp"

#define ACTIVO_DETAIL_ROW                                                                          \
  "SELECT number, stage, priority, session, owner, token, deliveries, sent, start, expires, due, " \
  "excused, together, locked "
#define ACTIVO_DETAIL_READY \
  "FROM activo_messages INDEXED BY activo_ready WHERE queue = ?1 AND stage = 0 "
#define ACTIVO_DETAIL_LOCKED \
  "FROM activo_messages INDEXED BY activo_locked WHERE queue = ?1 AND stage = 1 "
#define ACTIVO_DETAIL_DUE \
  "FROM activo_messages INDEXED BY activo_due WHERE queue = ?1 AND stage <> 1 AND due > 0 "
#define ACTIVO_DETAIL_LISTED                                                       \
  "FROM activo_messages INDEXED BY activo_listed WHERE queue = ?1 AND stage = ?2 " \
  "AND (stage > 1 OR (stage = 0 AND (priority <> 0 OR owner <> 0))) "
#define ACTIVO_DETAIL_SCHEDULE \
  "SELECT name, period, next, head, body, last, oldest FROM activo_schedules INDEXED BY "

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class SqliteTable {
 public:
  // `holder` is the name of this process.
  SqliteTable(SqliteConnection& connection, std::int64_t queue, const QueueOptions& options,
              const std::string& holder, std::int64_t length, bool is_paused) noexcept
      : db_(connection),
        queue_(queue),
        options_(options),
        holder_(holder),
        is_paused_(is_paused),
        length_(length),
        stored_length_(length) {}

  // Writes the counters, once for all that the transaction did.
  void finish() {
    if (last_number_ != 0) db_.run("UPDATE activo_format SET last_number = ?", last_number_);
    if (length_ != stored_length_)
      db_.run("UPDATE activo_queues SET length = ? WHERE number = ?", length_, queue_);
  }

  std::int64_t now() const noexcept { return now_; }
  const QueueOptions& options() const noexcept { return options_; }

  void set_options(const QueueOptions& o, std::size_t length) {
    db_.run(R"(UPDATE activo_queues SET edition = random(), lock_duration = ?, max_deliveries = ?,
               max_length = ?, max_body_size = ?, duplicate_window = ?, label = ?, max_locked = ?,
               rate_limit = ?, rate_period = ?, keep_completed = ? WHERE number = ?)",
            o.lock_duration.count(), o.max_deliveries, o.max_length, o.max_body_size,
            o.duplicate_window.count(), o.label, o.max_locked, o.rate_limit, o.rate_period.count(),
            o.keep_completed.count(), queue_);
    length_ = static_cast<std::int64_t>(length);
  }

  std::size_t length() const { return static_cast<std::size_t>(length_); }
  void add_length(std::int64_t change) { length_ += change; }

  bool is_paused() const noexcept { return is_paused_; }
  void set_paused(bool paused) {
    db_.run("UPDATE activo_queues SET paused = ? WHERE number = ?", paused, queue_);
  }

  std::int64_t next_due() {
    Query query{db_,
                "SELECT (SELECT min(due) " ACTIVO_DETAIL_LOCKED
                "), (SELECT min(due) " ACTIVO_DETAIL_DUE
                R"(),
      (SELECT min(until) FROM activo_receivers INDEXED BY activo_receiver_until WHERE queue = ?1),
      (SELECT min(next) FROM activo_schedules INDEXED BY activo_schedule_next WHERE queue = ?1),
      (SELECT 1 FROM activo_schedules INDEXED BY activo_schedule_since
       WHERE queue = ?1 AND next - period > ?2))",
                queue_, now_};
    query.next();
    if (query.number(4) != 0) return now_;
    return (std::min)({time_in(query, 0), time_in(query, 1), time_in(query, 2), time_in(query, 3)});
  }

  // Rows.

  std::int64_t insert(const Row& row, const Message& message) {
    const std::int64_t number = next_number();
    const bool is_large = !fits_inline(&message);
    if (is_large) db_.run("INSERT INTO activo_bodies VALUES (?, ?)", number, message.body);
    const std::string none;
    db_.run(R"(INSERT INTO activo_messages VALUES
               (?, ?, ?, ?, ?, 0, 1 << 62, 0, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL, 0, 0,
                ?6, ?14, NULL))",
            number, queue_, row.stage, row.priority, row.session, row.sent, row.start,
            stored(row.expires), stored_due(row.due), is_large ? number : 0, message.id,
            encode_head(message), is_large ? none : message.body, holder_);
    return number;
  }

  // Most of a statement's time goes to opening the indexes, so one statement inserts ten rows where
  // possible.
  void insert_alike(const Row& row, const Message* const* messages, std::size_t count) {
    constexpr std::size_t ten = 10;
    for (const Message* const* const end = messages + count; messages != end;) {
      if (static_cast<std::size_t>(end - messages) < ten ||
          !std::all_of(messages, messages + ten, fits_inline)) {
        insert(row, **messages++);
        continue;
      }
      std::array<std::string, ten> heads;
      const char* const sql = R"(
        WITH ten (place, id, head, body) AS (
          VALUES (0, ?10, ?, ?), (1, ?, ?, ?), (2, ?, ?, ?), (3, ?, ?, ?), (4, ?, ?, ?),
                 (5, ?, ?, ?), (6, ?, ?, ?), (7, ?, ?, ?), (8, ?, ?, ?), (9, ?, ?, ?))
        INSERT INTO activo_messages SELECT ?1 + place, ?2, ?3, ?4, x'', 0, 1 << 62, 0, ?5, ?6, ?7,
          ?8, 0, id, head, body, NULL, NULL, NULL, 0, 0, ?5, ?9, NULL FROM ten)";
      Query query{db_, sql, next_number(), queue_, row.stage, row.priority};
      query.bind_more(row.sent, row.start, stored(row.expires), stored_due(row.due), holder_);
      for (std::string& head : heads) {
        const Message& message = **messages++;
        query.bind_more(message.id, head = encode_head(message), message.body);
      }
      query.next();
      last_number_ += std::int64_t{ten} - 1;
    }
  }

  void lock(Run run, const NewLock& lock) {
    db_.run(
        R"(UPDATE activo_messages SET stage = 1, owner = CASE session WHEN x'' THEN 0 ELSE ? END,
           token = ?, together = ?, due = ?, locked = ?, holder = ?, deliveries = deliveries + 1
           WHERE number BETWEEN ? AND ?)",
        lock.receiver, lock.token, lock.is_together, lock.until, now_, holder_, run.first,
        run.last);
  }

  bool erase_if_simple(Run run, std::int64_t token) {
    const std::int64_t simple = db_.number(R"(
      SELECT count(*) FROM activo_messages NOT INDEXED WHERE number BETWEEN ? AND ? AND token = ?
        AND stage = 1 AND due > ? AND session = x'' AND large_body = 0)",
                                           run.first, run.last, token, now_);
    return simple == run.last - run.first + 1 &&
           db_.run("DELETE FROM activo_messages WHERE number BETWEEN ? AND ?", run.first,
                   run.last) > 0;
  }

  void update(const Row& row) {
    db_.run(R"(UPDATE activo_messages SET stage = ?, session = ?, owner = ?, token = ?,
               deliveries = ?, start = ?, due = ?, excused = ?, together = ? WHERE number = ?)",
            row.stage, row.session, row.owner, row.token, row.deliveries, row.start,
            stored_due(row.due), row.excused, row.is_together, row.number);
  }

  void erase(const Row& row) {
    if (db_.run("DELETE FROM activo_messages WHERE number = ? AND large_body = 0", row.number) > 0)
      return;
    db_.run(R"(DELETE FROM activo_bodies
               WHERE number = (SELECT large_body FROM activo_messages WHERE number = ?))",
            row.number);
    db_.run("DELETE FROM activo_messages WHERE number = ?", row.number);
  }

  void renumber(std::int64_t number, const Row& row) {
    db_.run(R"(UPDATE activo_messages SET number = ?, stage = ?, priority = ?, session = ?,
               deliveries = 0, sent = ?, start = 0, expires = 0, due = 0, reason = NULL,
               error = NULL, excused = 0 WHERE number = ?)",
            next_number(), row.stage, row.priority, row.session, row.sent, number);
  }

  void set(std::int64_t number, Note note, const std::string& text) {
    db_.run(note == Note::checkpoint ? "UPDATE activo_messages SET checkpoint = ? WHERE number = ?"
            : note == Note::reason   ? "UPDATE activo_messages SET reason = ? WHERE number = ?"
            : note == Note::result   ? "UPDATE activo_messages SET result = ? WHERE number = ?"
                                     : "UPDATE activo_messages SET error = ? WHERE number = ?",
            text, number);
  }

  std::optional<Row> find(std::int64_t number) {
    return row(ACTIVO_DETAIL_ROW "FROM activo_messages NOT INDEXED WHERE queue = ? AND number = ?",
               number);
  }

  WholeRow whole(std::int64_t number) {
    Query query{db_, ACTIVO_DETAIL_ROW R"(, head, body, large_body, checkpoint, reason, error,
                result, holder FROM activo_messages WHERE number = ?)",
                number};
    query.next();
    WholeRow found{
        row_in(query),
        {{}, query.text(17), query.text(18), query.text(19), query.text(20), query.text(21)}};
    found.content.is_damaged = !read_message(query, 14, found.content.message);
    return found;
  }

  std::optional<Message> head(std::int64_t number) {
    Query query{db_, "SELECT head FROM activo_messages WHERE number = ?", number};
    Message message;
    if (!query.next() || !decode_head(query.bytes(0), message)) return std::nullopt;
    return message;
  }

  std::vector<Candidate> first_ready(std::int64_t owner, std::size_t max) {
    Query query{db_,
                "SELECT number, priority, deliveries, checkpoint, head, body, "
                "large_body, excused, expires " ACTIVO_DETAIL_READY
                "AND owner = ?2 ORDER BY priority DESC, number",
                queue_, owner};
    std::vector<Candidate> found;
    while (found.size() < max && query.next()) {
      if (found.empty()) found.reserve(std::min<std::size_t>(max, 128));
      Candidate& next = found.emplace_back();
      next.number = query.number(0);
      next.priority = static_cast<int>(query.number(1));
      next.deliveries = static_cast<int>(query.number(2));
      next.checkpoint = query.bytes(3);
      next.is_damaged = !read_message(query, 4, next.message);
      next.excused = static_cast<int>(query.number(7));
      next.expires = time_in(query, 8);
    }
    return found;
  }

  bool has_ready(std::int64_t owner) {
    const char* const sql = "SELECT 1 " ACTIVO_DETAIL_READY "AND owner = ?2";
    return db_.number(sql, queue_, 0) != 0 || db_.number(sql, queue_, owner) != 0;
  }

  std::vector<std::int64_t> numbers(Stage stage, std::int64_t after, std::size_t max) {
    std::vector<std::int64_t> found;
    const auto gather = [&](const char* sql) {
      Query query{db_, sql, queue_, stage, after, max};
      while (query.next()) found.push_back(query.number(0));
    };
    gather(stage == Stage::locked
               ? "SELECT number " ACTIVO_DETAIL_LOCKED "AND number > ?3 ORDER BY number LIMIT ?4"
               : "SELECT number " ACTIVO_DETAIL_LISTED "AND number > ?3 ORDER BY number LIMIT ?4");
    if (stage != Stage::ready) return found;
    gather("SELECT number " ACTIVO_DETAIL_READY
           "AND owner = 0 AND priority = 0 AND number > ?3 ORDER BY number LIMIT ?4");
    std::sort(found.begin(), found.end());
    found.resize((std::min)(found.size(), max));
    return found;
  }

  std::size_t count(Stage stage) {
    return static_cast<std::size_t>(
        stage == Stage::ready ? db_.number("SELECT count(*) " ACTIVO_DETAIL_READY, queue_)
        : stage == Stage::locked
            ? db_.number("SELECT count(*) " ACTIVO_DETAIL_LOCKED, queue_)
            : db_.number("SELECT count(*) " ACTIVO_DETAIL_LISTED, queue_, stage));
  }

  std::optional<Row> due_row() {
    const auto lapsed = row(ACTIVO_DETAIL_ROW ACTIVO_DETAIL_LOCKED "AND due <= ?2", now_);
    return lapsed ? lapsed : row(ACTIVO_DETAIL_ROW ACTIVO_DETAIL_DUE "AND due <= ?2", now_);
  }

  bool has_sessions() {
    return db_.number(R"(SELECT 1 FROM activo_messages INDEXED BY activo_session
                         WHERE queue = ? AND session <> x'')",
                      queue_) != 0;
  }

  std::optional<Row> session_head(const std::string& session) {
    return row(ACTIVO_DETAIL_ROW R"(FROM activo_messages INDEXED BY activo_session
               WHERE queue = ? AND session = ? AND session <> x'' ORDER BY number)",
               session);
  }

  std::string id_of(std::int64_t number) {
    Query query{db_, "SELECT id FROM activo_messages WHERE number = ?", number};
    return query.next() ? query.text(0) : std::string{};
  }

  std::int64_t newest_with_id(const std::string& id) {
    return db_.number(R"(SELECT number FROM activo_messages INDEXED BY activo_id
                         WHERE queue = ? AND id = ? AND id <> x'' ORDER BY number DESC)",
                      queue_, id);
  }

  // Rows are numbered in the order of sending, so each search can stop after the first row that had
  // no delay.
  std::int64_t ready_since() {
    std::int64_t since = now_;
    for (const char* const sql : {"SELECT sent, start " ACTIVO_DETAIL_READY
                                  "AND owner = ?2 AND priority = 0 ORDER BY number",
                                  "SELECT sent, start " ACTIVO_DETAIL_LISTED "ORDER BY number"}) {
      for (Query query{db_, sql, queue_, 0}; query.next() && query.number(0) < since;)
        since = (std::min)(since, (std::max)(query.number(0), query.number(1)));
    }
    return since;
  }

  std::int64_t locked_since() {
    return db_.number("SELECT coalesce(min(locked), ?2) " ACTIVO_DETAIL_LOCKED, queue_, now_);
  }

  // The slices of a rate limit.

  Deliveries deliveries_in(Window window) {
    Query query{
        db_,
        "SELECT sum(count), min(last) FROM activo_rates WHERE queue = ? AND last > ? AND last <= ?",
        queue_, window.after, window.until};
    query.next();
    return {static_cast<std::size_t>(query.number(0)), time_in(query, 1)};
  }

  void add_deliveries(std::int64_t start, std::size_t count, Window kept) {
    db_.run("DELETE FROM activo_rates WHERE queue = ? AND (last <= ? OR last > ?)", queue_,
            kept.after, kept.until);
    db_.run(R"(REPLACE INTO activo_rates SELECT ?1, ?2, ?3, ?4 + coalesce(sum(count), 0)
               FROM activo_rates WHERE queue = ?1 AND slice = ?2)",
            queue_, start, now_, count);
  }

  // Ids.

  bool has_seen(const std::string& id) {
    return db_.number("SELECT until FROM activo_seen WHERE queue = ? AND id = ?", queue_, id) >
           now_;
  }

  void remember(const std::string& id, std::int64_t until) {
    db_.run("REPLACE INTO activo_seen VALUES (?, ?, ?)", queue_, id, until);
  }

  void forget(const std::string& id) {
    db_.run("DELETE FROM activo_seen WHERE queue = ? AND id = ?", queue_, id);
  }

  void forget_expired_ids(std::size_t most) {
    // Most sends find none, and the statement that deletes is costly even then.
    const char* const any =
        "SELECT 1 FROM activo_seen INDEXED BY activo_seen_until WHERE queue = ? AND until <= ?";
    if (db_.number(any, queue_, now_) == 0) return;
    db_.run(R"(DELETE FROM activo_seen WHERE queue = ?1 AND id IN (
               SELECT id FROM activo_seen INDEXED BY activo_seen_until
               WHERE queue = ?1 AND until <= ?2 LIMIT ?3))",
            queue_, now_, most);
  }

  // Receivers.

  bool is_kept(std::int64_t receiver) {
    return db_.number("SELECT 1 FROM activo_receivers WHERE queue = ? AND receiver = ?", queue_,
                      receiver) != 0;
  }

  void keep_receiver(std::int64_t receiver, std::int64_t until) {
    db_.run("REPLACE INTO activo_receivers VALUES (?, ?, ?)", queue_, receiver, until);
  }

  void drop_receiver(std::int64_t receiver) {
    db_.run("DELETE FROM activo_receivers WHERE queue = ? AND receiver = ?", queue_, receiver);
  }

  std::size_t free_ready_rows(std::int64_t owner, std::size_t most) {
    return static_cast<std::size_t>(db_.run(
        "UPDATE activo_messages SET owner = 0 WHERE number IN (SELECT number " ACTIVO_DETAIL_READY
        "AND owner = ?2 LIMIT ?3)",
        queue_, owner, most));
  }

  std::optional<std::int64_t> due_receiver() {
    Query query{db_, R"(SELECT receiver FROM activo_receivers INDEXED BY activo_receiver_until
                        WHERE queue = ? AND until <= ?)",
                queue_, now_};
    return query.next() ? std::optional{query.number(0)} : std::nullopt;
  }

  // Schedules.

  std::optional<StoredSchedule> schedule(const std::string& name) {
    return schedule_by(ACTIVO_DETAIL_SCHEDULE "activo_schedule_name WHERE queue = ? AND name = ?",
                       name);
  }

  std::vector<std::string> schedule_names() {
    std::vector<std::string> names;
    Query query{db_, R"(SELECT name FROM activo_schedules INDEXED BY activo_schedule_name
                        WHERE queue = ? ORDER BY name)",
                queue_};
    while (query.next()) names.push_back(query.text(0));
    return names;
  }

  std::optional<StoredSchedule> due_schedule() {
    std::optional<StoredSchedule> due = schedule_by(
        ACTIVO_DETAIL_SCHEDULE "activo_schedule_next WHERE queue = ? AND next <= ?", now_);
    if (due) return due;
    return schedule_by(
        ACTIVO_DETAIL_SCHEDULE "activo_schedule_since WHERE queue = ? AND next - period > ?", now_);
  }

  void put_schedule(const StoredSchedule& s) {
    db_.run("REPLACE INTO activo_schedules VALUES (?, ?, ?, ?, ?, ?, ?, ?)", queue_, s.name,
            s.period, s.ticks.next, encode_head(s.content.message), s.content.message.body,
            s.ticks.last, s.ticks.oldest);
  }

  void set_ticks(const std::string& name, const Ticks& ticks) {
    db_.run(
        "UPDATE activo_schedules SET next = ?, last = ?, oldest = ? WHERE queue = ? AND name = ?",
        ticks.next, ticks.last, ticks.oldest, queue_, name);
  }

  bool erase_schedule(const std::string& name) {
    return db_.run("DELETE FROM activo_schedules WHERE queue = ? AND name = ?", queue_, name) > 0;
  }

  void delete_queue() {
    for (const Stage stage : {Stage::ready, Stage::locked, Stage::scheduled, Stage::behind,
                              Stage::dead, Stage::completed}) {
      Row row;
      for (const std::int64_t number : numbers(stage, 0, any_count)) {
        row.number = number;
        erase(row);
      }
    }
    for (const char* const sql :
         {"DELETE FROM activo_seen WHERE queue = ?", "DELETE FROM activo_receivers WHERE queue = ?",
          "DELETE FROM activo_schedules WHERE queue = ?",
          "DELETE FROM activo_rates WHERE queue = ?",
          "DELETE FROM activo_queues WHERE number = ?"}) {
      db_.run(sql, queue_);
    }
  }

 private:
  using Query = SqliteConnection::Query;

  static bool fits_inline(const Message* message) {
    return message->body.size() <= largest_inline_body;
  }

  static std::int64_t stored_due(std::int64_t time) { return time == no_time ? never_due : time; }
  static std::int64_t stored(std::int64_t time) { return time == no_time ? 0 : time; }
  static std::int64_t time_in(const Query& query, int column) {
    const std::int64_t time = query.number(column);
    return time <= 0 ? no_time : time;
  }

  std::int64_t next_number() {
    if (last_number_ == 0) last_number_ = db_.number("SELECT last_number FROM activo_format");
    return ++last_number_;
  }

  static Row row_in(const Query& query) {
    const auto narrow = [&](int column) { return static_cast<int>(query.number(column)); };
    return {query.number(0), Stage{narrow(1)},  narrow(2),          query.text(3),
            query.number(4), query.number(5),   narrow(6),          query.number(7),
            query.number(8), time_in(query, 9), time_in(query, 10), narrow(11),
            narrow(12) != 0, query.number(13)};
  }

  // From the columns head, body and large_body. Returns false if it is damaged.
  bool read_message(const Query& query, int head, Message& message) {
    message.body = query.bytes(head + 1);
    if (const std::int64_t large = query.number(head + 2); large != 0) {
      Query body{db_, "SELECT body FROM activo_bodies WHERE number = ?", large};
      if (!body.next()) return false;
      message.body = body.bytes(0);
    }
    return decode_head(query.bytes(head), message);
  }

  template <class Value>
  std::optional<Row> row(const char* sql, const Value& value) {
    Query query{db_, sql, queue_, value};
    return query.next() ? std::optional{row_in(query)} : std::nullopt;
  }

  template <class Value>
  std::optional<StoredSchedule> schedule_by(const char* sql, const Value& value) {
    Query query{db_, sql, queue_, value};
    if (!query.next()) return std::nullopt;
    StoredSchedule found{query.text(0),
                         query.number(1),
                         {query.number(2), query.number(5), query.number(6)},
                         {Message{query.text(4)}}};
    found.content.is_damaged = !decode_head(query.bytes(3), found.content.message);
    return found;
  }

  SqliteConnection& db_;
  const std::int64_t queue_;
  const QueueOptions& options_;
  const std::string& holder_;
  const bool is_paused_;
  // This is the wall clock, since stored times must outlast a reboot. All processes that share the
  // file are on one machine, and so have the same clock.
  const std::int64_t now_ =
      std::chrono::floor<Millis>(std::chrono::system_clock::now().time_since_epoch()).count();
  std::int64_t length_;
  const std::int64_t stored_length_;
  std::int64_t last_number_ = 0;  // Zero until this transaction has numbered a row.
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

#undef ACTIVO_DETAIL_ROW
#undef ACTIVO_DETAIL_READY
#undef ACTIVO_DETAIL_LOCKED
#undef ACTIVO_DETAIL_DUE
#undef ACTIVO_DETAIL_LISTED
#undef ACTIVO_DETAIL_SCHEDULE
