// A Ledger's rows in ordered containers.
#pragma once

#include <array>
#include <chrono>
#include <deque>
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

#include "activo/mq/detail/ledger.hpp"

namespace activo::mq::detail {

class MemoryTable {
 public:
  // How long a change by another process may go unnoticed.
  static constexpr Millis poll_interval = century;

  // Runs `work(now)`, which alone may call the rest. If memory runs out, it is undone.
  template <class Work>
  void transact(Work work) {
    const std::lock_guard lock{mutex_};
    if (ran_out_) roll_back();
    undo_ = {length_, 0, {}};
    try {
      work(std::chrono::floor<Millis>(Clock::now().time_since_epoch()).count());
    } catch (const std::bad_alloc&) {
      ran_out_ = true;
      throw;
    }
    undo_.rows.clear();
  }

  // Returns its id.
  std::int64_t insert(Row row, const Message& message) {
    const std::int64_t id = row.id = ++last_id_;
    undo_.rows.push_back({id, std::nullopt, {}});
    index(entries_.emplace(id, Entry{std::move(row), {message}}).first->second.row);
    return id;
  }

  void update(const Row& row) {
    Row& stored = entries_.at(row.id).row;
    undo_.rows.push_back({row.id, stored, {}});
    unindex(stored);
    index(stored = row);
  }

  void erase(std::int64_t id) {
    unindex(entries_.at(id).row);
    Before& before = undo_.rows.emplace_back();
    before.erased = entries_.extract(id);
  }

  Content content(std::int64_t id) const { return entries_.at(id).content; }

  void set(std::int64_t id, Note note, const std::string& text) {
    Content& content = entries_.at(id).content;
    (note == Note::checkpoint ? content.checkpoint
     : note == Note::reason   ? content.reason
                              : content.error) = text;
  }

  std::optional<Row> find(std::int64_t id) const {
    const auto found = entries_.find(id);
    return found == entries_.end() ? std::nullopt : std::optional{found->second.row};
  }

  // Highest priority first, then oldest.
  std::vector<Row> first(Stage stage, std::int64_t owner, std::size_t max) const {
    const std::set<Rank>& ranks = of(stage);
    std::vector<Row> rows;
    for (auto it = ranks.lower_bound({owner, -no_time, 0});
         it != ranks.end() && std::get<0>(*it) == owner && rows.size() < max; ++it) {
      rows.push_back(*find(std::get<2>(*it)));
    }
    return rows;
  }

  std::optional<Row> first_due() const {
    return by_due_.empty() ? std::nullopt : find(by_due_.begin()->second);
  }

  std::optional<Row> session_head(const std::string& session) const {
    const auto head = by_session_.lower_bound({session, 0});
    return head != by_session_.end() && head->first == session ? find(head->second) : std::nullopt;
  }

  std::optional<Row> oldest_ready() const {
    const std::set<Rank>& ranks = of(Stage::ready);
    std::int64_t oldest = no_time;
    for (auto it = ranks.begin(); it != ranks.end();
         it = ranks.upper_bound({std::get<0>(*it), std::get<1>(*it), no_time})) {
      oldest = (std::min)(oldest, std::get<2>(*it));
    }
    return find(oldest);
  }

  std::size_t count(Stage stage) const { return of(stage).size(); }
  std::size_t length() const { return static_cast<std::size_t>(length_); }
  void add_length(std::int64_t change) { length_ += change; }

  bool has_seen(const std::string& id, std::int64_t now) const {
    const auto found = seen_.find(id);
    return found != seen_.end() && found->second > now;
  }

  // Only after forget_ids(), and for an id that it has not seen.
  void remember(const std::string& id, std::int64_t until) {
    Seen added{{id, until}};
    seen_in_order_.push_back(id);
    seen_.merge(added);
    ++undo_.ids;
  }

  void forget_ids(std::int64_t now) {
    while (!seen_in_order_.empty() && !has_seen(seen_in_order_.front(), now)) {
      seen_.erase(seen_in_order_.front());
      seen_in_order_.pop_front();
    }
  }

 private:
  struct Entry {
    Row row;
    Content content;
  };
  using Rank = std::tuple<std::int64_t, std::int64_t, std::int64_t>;  // Owner, -priority, id.
  using Seen = std::map<std::string, std::int64_t>;
  using Entries = std::unordered_map<std::int64_t, Entry>;

  struct Before {
    std::int64_t id = 0;
    std::optional<Row> updated;
    Entries::node_type erased;
  };
  struct Undo {
    std::int64_t length = 0;
    std::size_t ids = 0;
    std::vector<Before> rows;
  };

  // It needs memory itself, so it is left to the next transaction, and can be run again.
  void roll_back() {
    length_ = undo_.length;
    for (; undo_.ids > 0; --undo_.ids, seen_in_order_.pop_back())
      seen_.erase(seen_in_order_.back());
    for (; !undo_.rows.empty(); undo_.rows.pop_back()) {
      Before& before = undo_.rows.back();
      if (before.erased) {
        entries_.insert(std::move(before.erased));
      } else if (before.updated) {
        entries_.at(before.id).row = std::move(*before.updated);
      } else {
        entries_.erase(before.id);
      }
    }
    by_stage_ = {};
    by_due_.clear();
    by_session_.clear();
    for (const auto& entry : entries_) index(entry.second.row);
    ran_out_ = false;
  }

  static Rank rank(const Row& row) { return {row.owner, -std::int64_t{row.priority}, row.id}; }
  const std::set<Rank>& of(Stage stage) const { return by_stage_[static_cast<std::size_t>(stage)]; }

  void index(const Row& row) {
    by_stage_[static_cast<std::size_t>(row.stage)].insert(rank(row));
    if (row.due != no_time) by_due_.emplace(row.due, row.id);
    if (!row.session.empty()) by_session_.emplace(row.session, row.id);
  }

  void unindex(const Row& row) {
    by_stage_[static_cast<std::size_t>(row.stage)].erase(rank(row));
    if (row.due != no_time) by_due_.erase({row.due, row.id});
    if (!row.session.empty()) by_session_.erase({row.session, row.id});
  }

  std::mutex mutex_;
  Entries entries_;
  std::array<std::set<Rank>, 5> by_stage_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_due_;
  std::set<std::pair<std::string, std::int64_t>> by_session_;
  Seen seen_;
  std::deque<std::string> seen_in_order_;  // Which is also the order in which they expire.
  std::int64_t last_id_ = 0;
  std::int64_t length_ = 0;
  Undo undo_;
  bool ran_out_ = false;
};

}  // namespace activo::mq::detail
