// One queue's rows in ordered containers. Its comments also document the interface that QueueRules
// needs of any table.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <mutex>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "activo/mq/detail/client/time.hpp"
#include "activo/mq/detail/stores/current_options.hpp"
#include "activo/mq/detail/stores/holder.hpp"
#include "activo/mq/detail/table/memory_clock.hpp"
#include "activo/mq/detail/table/row.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class MemoryTable {
 public:
  using Table = MemoryTable;
  static constexpr Millis poll_interval = century;

  explicit MemoryTable(const QueueOptions& options, MemoryClock clock = {})
      : options_(options), clock_(std::move(clock)) {}

  // No other process can change the queue.
  static void watch_for(Store& /*store*/) noexcept {}

  // Any thread may call options(), refresh(), read(), transact() and delete_queue(). The other
  // members may be called only by the work of those.
  const QueueOptions& options() const noexcept { return options_.get(); }
  void refresh() {
    transact([](MemoryTable&) {});
  }

  template <class Work>
  void read(Work work) {
    transact(work);
  }

  // If memory runs out, the work is undone.
  template <class Work>
  void transact(Work work, Purpose /*purpose*/ = Purpose::other) {
    const std::lock_guard lock{mutex_};
    if (is_deleted_) throw QueueGone{"activo::mq::MemoryBroker: the queue has been removed"};
    if (ran_out_) roll_back();
    undo_ = {length_};
    now_ = clock_.now();
    try {
      work(*this);
    } catch (const std::bad_alloc&) {
      ran_out_ = true;
      throw;
    }
    undo_.rows.clear();
  }

  void delete_queue() {
    const std::lock_guard lock{mutex_};
    is_deleted_ = true;
    rows_.clear();
    seen_.clear();
    schedules_.clear();
    slices_.clear();
    indexes_ = {};
  }

  std::int64_t now() const noexcept { return now_; }

  void set_options(const QueueOptions& options, std::size_t length) {
    options_.set(options);
    length_ = static_cast<std::int64_t>(length);
  }

  std::size_t length() const { return static_cast<std::size_t>(length_); }
  void add_length(std::int64_t change) { length_ += change; }

  bool is_paused() const noexcept { return is_paused_; }
  void set_paused(bool paused) noexcept { is_paused_ = paused; }

  // The earliest time at which a row, a receiver or a schedule is due.
  std::int64_t next_due() const {
    return (std::min)(
        {first_time(indexes_.due), first_time(indexes_.receivers), first_time(indexes_.schedules)});
  }

  // Rows.

  // Returns the number that the row gets.
  std::int64_t insert(Row row, const Message& message) {
    const std::int64_t number = row.number = ++last_number_;
    undo_.rows.push_back({number, std::nullopt, {}});
    index(rows_.emplace(number, WholeRow{std::move(row), {message}}).first->second);
    return number;
  }

  void insert_alike(const Row& row, const Message* const* messages, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) insert(row, *messages[i]);
  }

  // Locks the rows, and counts a delivery for each. The receiver becomes the owner of the rows that
  // are in a session.
  void lock(Run run, const NewLock& lock) {
    for (std::int64_t number = run.first; number <= run.last; ++number) {
      Row row = rows_.at(number).row;
      row.stage = Stage::locked;
      row.owner = row.session.empty() ? 0 : lock.receiver;
      row.token = lock.token;
      row.is_together = lock.is_together;
      row.locked = now_;
      row.due = lock.until;
      ++row.deliveries;
      update(row);
    }
  }

  // A table may erase a whole run at once, if all of its rows are still locked with `token` and are
  // in no session. Returns whether it did. In memory that would gain nothing.
  bool erase_if_simple(Run /*run*/, std::int64_t /*token*/) { return false; }

  void update(const Row& row) {
    Row& stored = rows_.at(row.number).row;
    undo_.rows.push_back({row.number, stored, {}});
    unindex(stored);
    index(stored = row);
  }

  void erase(const Row& row) {
    const WholeRow& stored = rows_.at(row.number);
    unindex(stored.row);
    indexes_.ids.erase({stored.content.message.id, row.number});
    Before& before = undo_.rows.emplace_back();
    before.erased = rows_.extract(row.number);
  }

  // The message and its checkpoint move to `row`, under a new number.
  void renumber(std::int64_t number, const Row& row) {
    const WholeRow& old = rows_.at(number);
    set(insert(row, old.content.message), Note::checkpoint, old.content.checkpoint);
    erase(old.row);
  }

  void set(std::int64_t number, Note note, const std::string& text) {
    Content& content = rows_.at(number).content;
    (note == Note::checkpoint ? content.checkpoint
     : note == Note::reason   ? content.reason
     : note == Note::result   ? content.result
                              : content.error) = text;
  }

  std::optional<Row> find(std::int64_t number) const {
    const auto found = rows_.find(number);
    return found == rows_.end() ? std::nullopt : std::optional{found->second.row};
  }

  WholeRow whole(std::int64_t number) const {
    WholeRow found = rows_.at(number);
    if (found.row.stage == Stage::locked) found.content.holder = name_of_this_process();
    return found;
  }

  // The row's message, whose body need not be filled in. Empty if the message is damaged.
  std::optional<Message> head(std::int64_t number) const {
    return rows_.at(number).content.message;
  }

  // The ready rows of `owner`, where zero is no owner: highest priority first, then oldest.
  std::vector<Candidate> first_ready(std::int64_t owner, std::size_t max) const {
    std::vector<Candidate> found;
    for (auto it = indexes_.ready.lower_bound({owner, -no_time, 0});
         it != indexes_.ready.end() && std::get<0>(*it) == owner && found.size() < max; ++it) {
      const auto& [row, content] = rows_.at(std::get<2>(*it));
      found.push_back({row.number, row.priority, row.deliveries, content.message,
                       content.checkpoint, false, row.excused, row.expires});
    }
    return found;
  }

  // Whether first_ready() would find a row of this owner or of none.
  bool has_ready(std::int64_t owner) const {
    const auto has = [&](std::int64_t whose) {
      const auto first = indexes_.ready.lower_bound({whose, -no_time, 0});
      return first != indexes_.ready.end() && std::get<0>(*first) == whose;
    };
    return has(0) || has(owner);
  }

  // The numbers of the rows in `stage` that are above `after`, in rising order.
  std::vector<std::int64_t> numbers(Stage stage, std::int64_t after, std::size_t max) const {
    std::vector<std::int64_t> found;
    for (auto it = of(stage).upper_bound(after); it != of(stage).end() && found.size() < max; ++it)
      found.push_back(*it);
    return found;
  }

  std::size_t count(Stage stage) const { return of(stage).size(); }

  std::optional<Row> due_row() const {
    return first_time(indexes_.due) > now_ ? std::nullopt : find(indexes_.due.begin()->second);
  }

  bool has_sessions() const { return !indexes_.sessions.empty(); }

  std::optional<Row> session_head(const std::string& session) const {
    const auto head = indexes_.sessions.lower_bound({session, 0});
    const bool found = head != indexes_.sessions.end() && head->first == session;
    return found ? find(head->second) : std::nullopt;
  }

  std::string id_of(std::int64_t number) const { return rows_.at(number).content.message.id; }

  // The number of the newest row with this id, or zero.
  std::int64_t newest_with_id(const std::string& id) const {
    auto it = indexes_.ids.upper_bound({id, no_time});
    return it != indexes_.ids.begin() && (--it)->first == id ? it->second : 0;
  }

  // The earliest time since which a ready row could have been delivered, or else now.
  std::int64_t ready_since() const { return (std::min)(first_time(indexes_.waiting), now_); }

  // The earliest time at which a row that is locked now was claimed, or else now.
  std::int64_t locked_since() const {
    std::int64_t since = now_;
    for (const std::int64_t number : of(Stage::locked))
      since = (std::min)(since, rows_.at(number).row.locked);
    return since;
  }

  // The slices of a rate limit. A slice is in a window if its last delivery is.

  Deliveries deliveries_in(Window window) const {
    Deliveries all;
    for (const auto& [start, slice] : slices_) {
      if (slice.time > window.after)
        all = {all.count + slice.count, (std::min)(all.time, slice.time)};
    }
    return all;
  }

  // Also drops the slices outside `kept`. It is never undone, as too high a count breaks no limit.
  void add_deliveries(std::int64_t start, std::size_t count, Window kept) {
    while (!slices_.empty() && slices_.begin()->second.time <= kept.after)
      slices_.erase(slices_.begin());
    Deliveries& slice = slices_[start];
    slice = {slice.count + count, now_};
  }

  // Ids, for finding duplicates.

  bool has_seen(const std::string& id) const {
    const auto found = seen_.find(id);
    return found != seen_.end() && found->second > now_;
  }

  // Call this only if has_seen(id) is false.
  void remember(const std::string& id, std::int64_t until) {
    forget(id);
    undo_.ids.push_back(id);
    seen_.emplace(id, until);
    indexes_.seen.emplace(until, id);
  }

  void forget(const std::string& id) {
    const auto found = seen_.find(id);
    if (found == seen_.end()) return;
    indexes_.seen.erase({found->second, id});
    undo_.forgotten.insert(seen_.extract(found));
  }

  void forget_expired_ids(std::size_t most) {
    for (; most > 0 && first_time(indexes_.seen) <= now_; --most) {
      seen_.erase(indexes_.seen.begin()->second);
      indexes_.seen.erase(indexes_.seen.begin());
    }
  }

  // Receivers that keep sessions.

  bool is_kept(std::int64_t receiver) const { return receivers_.count(receiver) > 0; }

  void keep_receiver(std::int64_t receiver, std::int64_t until) {
    std::int64_t& stored = receivers_[receiver];
    indexes_.receivers.erase({stored, receiver});
    indexes_.receivers.emplace(stored = until, receiver);
  }

  void drop_receiver(std::int64_t receiver) {
    if (!is_kept(receiver)) return;
    indexes_.receivers.erase({receivers_.at(receiver), receiver});
    undo_.receivers.insert(receivers_.extract(receiver));
  }

  // Takes up to `most` ready rows from their owner, and returns how many.
  std::size_t free_ready_rows(std::int64_t owner, std::size_t most) {
    std::size_t count = 0;
    for (auto it = indexes_.ready.lower_bound({owner, -no_time, 0});
         count < most && it != indexes_.ready.end() && std::get<0>(*it) == owner; ++count) {
      Row row = rows_.at(std::get<2>(*it++)).row;
      row.owner = 0;
      update(row);
    }
    return count;
  }

  std::optional<std::int64_t> due_receiver() const {
    if (first_time(indexes_.receivers) > now_) return std::nullopt;
    return indexes_.receivers.begin()->second;
  }

  // Schedules.

  std::optional<StoredSchedule> schedule(const std::string& name) const {
    const auto found = schedules_.find(name);
    return found == schedules_.end() ? std::nullopt : std::optional{found->second};
  }

  std::vector<std::string> schedule_names() const {
    std::vector<std::string> names;
    for (const auto& stored : schedules_) names.push_back(stored.first);
    return names;
  }

  // In a table whose clock can be set back, a schedule is also due if its next time is more than a
  // period away.
  std::optional<StoredSchedule> due_schedule() const {
    if (first_time(indexes_.schedules) > now_) return std::nullopt;
    return schedule(indexes_.schedules.begin()->second);
  }

  // Every allocation comes before the first change, so this never needs undoing.
  void put_schedule(const StoredSchedule& schedule) {
    std::map<std::string, StoredSchedule> added{{schedule.name, schedule}};
    ByTime<std::string> indexed{{schedule.ticks.next, schedule.name}};
    erase_schedule(schedule.name);
    schedules_.merge(added);
    indexes_.schedules.merge(indexed);
  }

  void set_ticks(const std::string& name, const Ticks& ticks) {
    Ticks& stored = schedules_.at(name).ticks;
    undo_.ticks.emplace(name, stored);
    indexes_.schedules.erase({stored.next, name});
    stored = ticks;
    indexes_.schedules.emplace(ticks.next, name);
  }

  bool erase_schedule(const std::string& name) {
    const auto found = schedules_.find(name);
    if (found == schedules_.end()) return false;
    indexes_.schedules.erase({found->second.ticks.next, name});
    schedules_.erase(found);
    return true;
  }

 private:
  template <class Key>
  using ByTime = std::set<std::pair<std::int64_t, Key>>;
  using ByText = std::set<std::pair<std::string, std::int64_t>>;
  using Rank = std::tuple<std::int64_t, std::int64_t, std::int64_t>;  // Owner, -priority, number.
  using Rows = std::unordered_map<std::int64_t, WholeRow>;

  // The indexes can be derived from the other members, so roll_back() simply rebuilds them.
  struct Indexes {
    std::array<std::set<std::int64_t>, 8> stages;
    std::set<Rank> ready;
    ByTime<std::int64_t> waiting;  // The ready rows again.
    ByTime<std::int64_t> due;
    ByText sessions;
    ByText ids;
    ByTime<std::string> seen;
    ByTime<std::int64_t> receivers;
    ByTime<std::string> schedules;
  };

  struct Before {
    std::int64_t number = 0;
    std::optional<Row> updated;
    Rows::node_type erased;
  };

  struct Undo {
    std::int64_t length = 0;
    std::vector<Before> rows{};
    std::vector<std::string> ids{};
    std::map<std::int64_t, std::int64_t> receivers{};  // The receivers that were dropped.
    std::map<std::string, Ticks> ticks{};
    std::map<std::string, std::int64_t> forgotten{};
  };

  // Undoes a transaction that ran out of memory. Undoing needs memory too, so the next transaction
  // does it, and it can be run again if it fails.
  void roll_back() {
    length_ = undo_.length;
    for (const std::string& id : undo_.ids) seen_.erase(id);
    undo_.ids.clear();
    seen_.merge(undo_.forgotten);
    receivers_.merge(undo_.receivers);
    for (const auto& [name, ticks] : undo_.ticks) schedules_.at(name).ticks = ticks;
    for (; !undo_.rows.empty(); undo_.rows.pop_back()) {
      Before& before = undo_.rows.back();
      if (before.erased) {
        rows_.insert(std::move(before.erased));
      } else if (before.updated) {
        rows_.at(before.number).row = std::move(*before.updated);
      } else {
        rows_.erase(before.number);
      }
    }
    indexes_ = {};
    for (const auto& stored : rows_) index(stored.second);
    for (const auto& [id, until] : seen_) indexes_.seen.emplace(until, id);
    for (const auto& [receiver, until] : receivers_) indexes_.receivers.emplace(until, receiver);
    for (const auto& [name, stored] : schedules_)
      indexes_.schedules.emplace(stored.ticks.next, name);
    ran_out_ = false;
  }

  template <class Key>
  static std::int64_t first_time(const ByTime<Key>& times) {
    return times.empty() ? no_time : times.begin()->first;
  }

  static Rank rank(const Row& row) { return {row.owner, -std::int64_t{row.priority}, row.number}; }
  const std::set<std::int64_t>& of(Stage stage) const {
    return indexes_.stages[static_cast<std::size_t>(stage)];
  }

  void index(const WholeRow& stored) {
    index(stored.row);
    const std::string& id = stored.content.message.id;
    if (!id.empty()) indexes_.ids.emplace(id, stored.row.number);
  }

  void index(const Row& row) {
    indexes_.stages[static_cast<std::size_t>(row.stage)].insert(row.number);
    if (row.stage == Stage::ready) {
      indexes_.ready.insert(rank(row));
      indexes_.waiting.emplace((std::max)(row.sent, row.start), row.number);
    }
    if (row.due != no_time) indexes_.due.emplace(row.due, row.number);
    if (!row.session.empty()) indexes_.sessions.emplace(row.session, row.number);
  }

  void unindex(const Row& row) {
    indexes_.stages[static_cast<std::size_t>(row.stage)].erase(row.number);
    if (row.stage == Stage::ready) {
      indexes_.ready.erase(rank(row));
      indexes_.waiting.erase({(std::max)(row.sent, row.start), row.number});
    }
    if (row.due != no_time) indexes_.due.erase({row.due, row.number});
    if (!row.session.empty()) indexes_.sessions.erase({row.session, row.number});
  }

  CurrentOptions options_;
  const MemoryClock clock_;
  std::mutex mutex_;  // Guards the rest.
  Rows rows_;
  std::map<std::string, std::int64_t> seen_;        // Until when.
  std::map<std::int64_t, std::int64_t> receivers_;  // Until when.
  std::map<std::string, StoredSchedule> schedules_;
  std::map<std::int64_t, Deliveries> slices_;  // By their start.
  Indexes indexes_;
  std::int64_t now_ = 0;
  std::int64_t last_number_ = 0;
  std::int64_t length_ = 0;
  Undo undo_;
  bool is_paused_ = false;
  bool ran_out_ = false;
  bool is_deleted_ = false;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
