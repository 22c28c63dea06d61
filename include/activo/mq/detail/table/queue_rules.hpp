// The rules of a queue, written once for the two tables that one thread uses at a time: MemoryTable
// and SqliteTable. MemoryTable documents the members that a table must have. A QueueRules object
// lasts for one transaction.
//
// No thread watches the clock. Each row, receiver and schedule stores the next time at which it is
// due, and catch_up() handles those whose time has come. So a claim reads only the rows that are
// due and the rows that it takes. One transaction handles only so many, as it holds up all others.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "activo/mq/detail/client/limits.hpp"
#include "activo/mq/detail/client/receiver.hpp"
#include "activo/mq/detail/stores/runs.hpp"
#include "activo/mq/detail/table/allowance.hpp"
#include "activo/mq/detail/table/row.hpp"
#include "activo/mq/store.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// The most rows that one transaction handles, of a job that can take several.
inline constexpr std::size_t largest_slice = 2000;

// Some neighbouring changes of a batch.
struct Changes {
  Store::Change* first;
  Store::Change* past;

  Store::Change* begin() const noexcept { return first; }
  Store::Change* end() const noexcept { return past; }
};

template <class Table>
class QueueRules {
 public:
  explicit QueueRules(Table& table, std::size_t most_due = largest_slice)
      : table_(table),
        options_(table.options()),
        now_(table.now()),
        most_due_(static_cast<int>((std::min)(most_due, largest_slice))) {}

  // Returns how many were not duplicates, or nothing if those would exceed the length limit. It
  // does not throw then, because that would roll back the work of catch_up().
  std::optional<std::size_t> send(const std::vector<Message>& messages) {
    const std::int64_t window = options_.duplicate_window.count();
    std::vector<const Message*> fresh;
    std::set<std::string_view> ids;
    for (const Message& message : messages) {
      check_body(message, options_);
      if (message.id.empty() || window == 0 ||
          (!table_.has_seen(message.id) && ids.insert(message.id).second)) {
        fresh.push_back(&message);
      }
    }
    if (fresh.empty()) return 0;
    if (!has_room(fresh.size())) catch_up();
    if (!has_room(fresh.size())) return std::nullopt;
    if (!ids.empty()) table_.forget_expired_ids(2 * ids.size() + 100);
    for (const std::string_view id : ids) table_.remember(std::string{id}, now_ + window);
    for_each_run(fresh, are_alike, [&](auto first, auto end) {
      table_.insert_alike(new_row(**first), &*first, static_cast<std::size_t>(end - first));
    });
    count_length(static_cast<std::int64_t>(fresh.size()));
    return fresh.size();
  }

  std::vector<Store::Claim> claim(NewLock lock, std::size_t max) {
    std::vector<Store::Claim> claims;
    lock.until = lock_end();
    max = (std::min)(max, allowance_of(table_).count);
    // If all the rows that were taken were unfit, there may be good rows behind them.
    while (claim_first(lock, max, claims) > 0 && claims.empty() && budget_ > 0) {
    }
    use_allowance(table_, claims.size());
    return claims;
  }

  bool single_out(Store::Lock lock) {
    std::optional<Row> row = table_.find(lock.message);
    if (!is_held(row, lock)) return false;
    row->is_together = false;
    table_.update(*row);
    return true;
  }

  void change(Changes changes) {
    for_each_run(changes, continues_run, [&](auto first, auto end) {
      const Run run{first->lock.message, (end - 1)->lock.message};
      const bool is_done = first->action == Store::Action::complete &&
                           options_.keep_completed.count() == 0 &&
                           table_.erase_if_simple(run, first->lock.token);
      if (is_done) count_length(first - end);
      for (; first != end; ++first) first->applied = is_done || try_to_apply(*first);
    });
  }

  // Keeps the receiver's sessions for another lock duration. This is one write, however many
  // sessions the receiver has.
  void keep_sessions(std::int64_t receiver) {
    if (std::exchange(kept_, receiver) != receiver) table_.keep_receiver(receiver, lock_end());
  }

  // Frees the receiver's ready messages for other receivers. offer() frees its scheduled messages
  // as they come due. If there are too many, the receiver stays due, and catch_up() does the rest.
  void free_sessions(std::int64_t receiver) {
    const auto most = static_cast<std::size_t>(budget_--);
    if (table_.free_ready_rows(receiver, most) < most) return table_.drop_receiver(receiver);
    table_.keep_receiver(receiver, now_);
    budget_ = 0;
  }

  // For Queue::release. The holder may hang, so it loses the message's session too.
  bool release(std::int64_t number) {
    std::optional<Row> row = table_.find(number);
    if (!row || !is_held(row, {number, row->token})) return false;
    mark_as_taken(*row);
    --row->deliveries;
    row->owner = 0;
    offer(*row);
    return true;
  }

  // For Queue::remove and Queue::purge.
  void remove(const Row& row) {
    if (row.stage == Stage::locked) mark_as_taken(row);
    // A newer message with the same id has had that id remembered for itself.
    if (const std::string id = table_.id_of(row.number);
        !id.empty() && table_.newest_with_id(id) == row.number) {
      table_.forget(id);
    }
    erase(row);
  }

  bool requeue(std::int64_t number) {
    const std::optional<Row> dead = table_.find(number);
    if (!dead || dead->stage != Stage::dead) return false;
    std::optional<Message> head = table_.head(number);
    if (!head) return false;
    head->delay = head->time_to_live = Millis{0};
    table_.renumber(number, new_row(*head));
    count_length(1);
    return true;
  }

  // A schedule that is set up again with the same period keeps its next time.
  void send_every(const std::string& name, std::int64_t period, const Message& message) {
    check_body(message, options_);
    const std::optional<StoredSchedule> old = table_.schedule(name);
    Ticks ticks = old ? old->ticks : Ticks{};
    if (!old || old->period != period) ticks.next = next_multiple(period);
    table_.put_schedule({name, period, ticks, {message}});
  }

  // Handles the receivers, rows and schedules that are due, and returns when the next one is. That
  // is not after now if some are left.
  std::int64_t catch_up() {
    if (const std::int64_t next = table_.next_due(); next > now_) return next;
    // Each kind has a budget of its own, so that a backlog of one does not hold up the others.
    std::optional<std::int64_t> silent;
    while (budget_ > 0 && (silent = table_.due_receiver())) free_sessions(*silent);
    std::optional<Row> row;
    for (budget_ = most_due_; budget_ > 0 && (row = table_.due_row()); --budget_) move_on(*row);
    std::optional<StoredSchedule> due;
    for (budget_ = most_due_; budget_ > 0 && (due = table_.due_schedule()); --budget_) tick(*due);
    budget_ = most_due_;
    return table_.next_due();
  }

 private:
  bool is_held(const std::optional<Row>& row, Store::Lock lock) const {
    return row && row->stage == Stage::locked && row->token == lock.token && row->due > now_;
  }

  std::int64_t lock_end() const { return now_ + options_.lock_duration.count(); }
  std::int64_t next_multiple(std::int64_t period) const { return (now_ / period + 1) * period; }

  // The holder of a lock that is taken away could mistake that for the commit of a complete_in, so
  // a marker stays until the lock would have ended.
  void mark_as_taken(const Row& row) {
    table_.keep_receiver(marker_of({row.number, row.token}), row.due);
  }

  // A marker is stored as a receiver, because those expire by themselves. Real ones are positive.
  // Tokens and numbers both count up, so one is shifted to keep markers apart.
  static std::int64_t marker_of(Store::Lock lock) {
    const auto mixed =
        static_cast<std::uint64_t>(lock.token) ^ static_cast<std::uint64_t>(lock.message) << 24U;
    return -1 - static_cast<std::int64_t>(mixed << 2U >> 2U);
  }

  void erase(const Row& row) {
    table_.erase(row);
    if (row.stage != Stage::dead && row.stage != Stage::completed) leave(row);
  }

  // Takes up to `max` rows, and returns how many. Those that are damaged, or have expired while
  // catch_up() is behind, count too, but are dead-lettered instead of being added to `claims`.
  std::size_t claim_first(const NewLock& lock, std::size_t max, std::vector<Store::Claim>& claims) {
    std::vector<Candidate> found = table_.first_ready(0, max);
    if (std::vector<Candidate> own = table_.first_ready(lock.receiver, max); !own.empty()) {
      std::move(own.begin(), own.end(), std::back_inserter(found));
      std::sort(found.begin(), found.end(), [](const Candidate& a, const Candidate& b) {
        return std::pair{b.priority, a.number} < std::pair{a.priority, b.number};
      });
      found.resize((std::min)(found.size(), max));
    }
    const std::size_t count = found.size();
    const auto is_expired = [&](const Candidate& row) { return row.expires <= now_; };
    for (const Candidate& taken : found) {
      if (is_expired(taken)) bury(*table_.find(taken.number), reason_expired), --budget_;
    }
    found.erase(std::remove_if(found.begin(), found.end(), is_expired), found.end());
    const auto follows = [](const Candidate& a, const Candidate& b) {
      return a.number + 1 == b.number;
    };
    for_each_run(found, follows, [&](auto first, auto end) {
      table_.lock({first->number, (end - 1)->number}, lock);
    });
    claims.reserve(found.size());
    for (Candidate& taken : found) {
      if (taken.is_damaged) {
        bury(*table_.find(taken.number), reason_damaged);
        --budget_;
      } else {
        claims.push_back({{taken.number, lock.token},
                          std::move(taken.message),
                          taken.deliveries + 1,
                          std::move(taken.checkpoint),
                          taken.excused});
      }
    }
    return count;
  }

  // The table tracks the queue's length only if there is a length limit.
  void count_length(std::int64_t change) {
    if (options_.max_length > 0) table_.add_length(change);
  }

  bool has_room(std::size_t count) const {
    return options_.max_length == 0 || table_.length() + count <= options_.max_length;
  }

  // Whether the rows of the two messages would differ only in their numbers.
  static bool are_alike(const Message* a, const Message* b) {
    return a->session.empty() && b->session.empty() && a->priority == b->priority &&
           a->delay == b->delay && a->time_to_live == b->time_to_live;
  }

  Row new_row(const Message& message) { return new_row(message, now_); }

  Row new_row(const Message& message, std::int64_t delayed_from) {
    Row row;
    row.priority = static_cast<int>(message.priority);
    row.session = message.session;
    row.sent = now_;
    if (message.delay.count() > 0) row.start = delayed_from + message.delay.count();
    if (message.time_to_live.count() > 0) row.expires = now_ + message.time_to_live.count();
    if (!row.session.empty() && table_.session_head(row.session)) {
      row.stage = Stage::behind;
      row.due = row.expires;
    } else {
      put_in_play(row);
    }
    return row;
  }

  // Makes the row ready, or scheduled if its delay has not ended.
  void put_in_play(Row& row) const {
    row.stage = row.start > now_ ? Stage::scheduled : Stage::ready;
    row.due = (std::min)(row.expires, row.start > now_ ? row.start : no_time);
  }

  // Stores the row as ready or scheduled. The row keeps its owner only while the table has that
  // receiver, since the receiver's expiry is what frees the row later.
  void offer(Row& row) {
    if (row.owner != 0 && row.owner != kept_ && !table_.is_kept(row.owner)) row.owner = 0;
    put_in_play(row);
    table_.update(row);
  }

  bool try_to_apply(Store::Change& change) {
    std::optional<Row> row = table_.find(change.lock.message);
    if (is_held(row, change.lock)) return apply(change, *row), true;
    if (table_.is_kept(marker_of(change.lock)))
      change.error = std::make_exception_ptr(GoneWithoutCommit{});
    return false;
  }

  void apply(const Store::Change& change, Row& row) {
    if (row.owner != 0) keep_sessions(row.owner);
    if (change.delay.count() > 0) row.start = now_ + change.delay.count();
    switch (change.action) {
      case Store::Action::complete:
        if (options_.keep_completed.count() == 0) return erase(row);
        table_.set(row.number, Note::result, change.text);
        return set_aside(row, Stage::completed, now_ + options_.keep_completed.count());
      case Store::Action::abandon:
        forgive(row);
        return fail(row, change.text);
      case Store::Action::release:
        if (!row.is_together) forgive(row);
        --row.deliveries;
        return offer(row);
      case Store::Action::dead_letter:
        if (!change.last_error.empty()) table_.set(row.number, Note::error, change.last_error);
        return bury(row, change.text);
      case Store::Action::renew:
        row.due = lock_end();
        return table_.update(row);
      case Store::Action::checkpoint:
        return table_.set(row.number, Note::checkpoint, change.text);
    }
  }

  // The message has come to its delivery limit, and its holder is alive. So it was not what killed
  // its earlier holders.
  void forgive(Row& row) const {
    if (row.deliveries >= options_.max_deliveries) row.deliveries -= std::exchange(row.excused, 0);
  }

  void fail(Row& row, const std::string& error) {
    if (!error.empty()) table_.set(row.number, Note::error, error);
    if (row.deliveries >= options_.max_deliveries) return bury(row, reason_max_deliveries);
    offer(row);
  }

  void bury(const Row& row, const std::string& reason) {
    table_.set(row.number, Note::reason, reason);
    set_aside(row, Stage::dead, no_time);
  }

  // A dead or completed row is in no session, but its message still names the session, which a
  // requeue needs.
  void set_aside(const Row& row, Stage stage, std::int64_t until) {
    Row aside = row;
    aside.stage = stage;
    aside.session.clear();
    aside.owner = 0;
    aside.due = until;
    table_.update(aside);
    leave(row);
  }

  // Accounts for a row that has been erased or set aside. The next message of its session takes
  // over its place and its owner.
  void leave(const Row& row) {
    count_length(-1);
    if (row.session.empty() || row.stage == Stage::behind) return;
    if (std::optional<Row> next = table_.session_head(row.session)) {
      next->owner = row.owner;
      offer(*next);
    }
  }

  // Handles a row whose lock, keeping, time to live or delay has ended.
  void move_on(Row& row) {
    if (row.stage == Stage::locked) {
      row.owner = 0;
      const char* const error = "the lock expired";
      if (!row.is_together) return fail(row, error);
      ++row.excused;
      table_.set(row.number, Note::error, error);
      offer(row);
    } else if (row.stage == Stage::completed) {
      erase(row);
    } else if (row.expires <= now_) {
      bury(row, reason_expired);
    } else {
      offer(row);
    }
  }

  // A message whose time to live has ended counts as dead, even if catch_up() is behind.
  State state_of_message(std::int64_t number) {
    const std::optional<Row> row = table_.find(number);
    if (!row || (row->stage != Stage::locked && row->expires <= now_)) return State::dead;
    return row->stage == Stage::scheduled && row->start <= now_ ? State::ready
                                                                : state_of(row->stage);
  }

  // Sends the message of a schedule that is due, unless an earlier one has yet to be done. A
  // schedule also counts as due if the clock has been set back, and then only gets a new time.
  void tick(const StoredSchedule& schedule) {
    Ticks ticks = schedule.ticks;
    ticks.next = next_multiple(schedule.period);
    const State last = state_of_message(ticks.last);
    const State oldest = state_of_message(ticks.oldest);
    const auto is_undone = [](State s) { return s == State::ready || s == State::locked; };
    if (schedule.ticks.next <= now_ && !is_undone(last) && !is_undone(oldest) && has_room(1)) {
      if (oldest != State::scheduled) ticks.oldest = last == State::scheduled ? ticks.last : 0;
      Row row = new_row(schedule.content.message, ticks.next - schedule.period);
      ticks.last = row.number = table_.insert(row, schedule.content.message);
      count_length(1);
      if (schedule.content.is_damaged) bury(row, reason_damaged);
    }
    table_.set_ticks(schedule.name, ticks);
  }

  Table& table_;
  const QueueOptions& options_;
  const std::int64_t now_;
  const int most_due_;
  int budget_ = most_due_;  // How many more rows the loop at hand may handle.
  std::int64_t kept_ = 0;   // The receiver that this transaction last kept.
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
