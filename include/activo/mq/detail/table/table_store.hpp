// A Store that applies QueueRules to a table.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "activo/mq/detail/client/in_parts.hpp"
#include "activo/mq/detail/table/queue_rules.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// `Source::transact(work)` calls `work(table)` in a transaction. A Source also has `options()`,
// `refresh()` and `poll_interval`, which is how long a change by another process may go unnoticed.
template <class Source>
class TableStore final : public ManagedStore {
 public:
  template <class... Args>
  explicit TableStore(Args&&... args) : source_(std::forward<Args>(args)...) {}

  Source& source() noexcept { return source_; }

  const QueueOptions& options() const override { return source_.options(); }
  void refresh() override { source_.refresh(); }

  void set_options(const QueueOptions& options) override {
    source_.transact([&](auto& table) {
      std::size_t length = 0;
      for (const Stage stage : {Stage::ready, Stage::locked, Stage::scheduled, Stage::behind}) {
        if (options.max_length > 0) length += table.count(stage);
      }
      table.set_options(options, length);
    });
    refresh();
  }

  void send(const std::vector<Message>& messages) override {
    bool fits = false;
    source_.transact([&](auto& table) { fits = QueueRules{table}.send(messages); });
    if (!fits) throw_full(options());
  }

  Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    Claims found;
    source_.transact([&](auto& table) {
      QueueRules rules{table};
      found.look_again = (std::min)(Millis{rules.catch_up() - table.now()}, Source::poll_interval);
      found.claims = rules.claim(receiver, token, max);
    });
    return found;
  }

  void change(std::vector<Change>& changes) override {
    source_.transact([&](auto& table) { QueueRules{table}.change(changes); });
  }

  void hold_sessions(std::int64_t receiver, bool keep) override {
    source_.transact([&](auto& table) {
      keep ? QueueRules{table}.keep_sessions(receiver) : QueueRules{table}.free_sessions(receiver);
    });
  }

  Counts counts() override {
    return up_to_date([](auto& table) {
      return Counts{table.count(Stage::ready) + table.count(Stage::behind),
                    table.count(Stage::locked), table.count(Stage::scheduled),
                    table.count(Stage::dead), bounded(Millis{table.now() - table.ready_since()})};
    });
  }

  std::vector<Entry> peek(State state, std::size_t max, std::int64_t after) override {
    return up_to_date([&](auto& table) {
      std::vector<Entry> entries;
      for (const std::int64_t number : numbers_in(table, state, after, max))
        entries.push_back(entry_of(table, number));
      return entries;
    });
  }

  std::optional<Entry> find(const std::string& id) override {
    return up_to_date([&](auto& table) {
      const std::int64_t number = table.newest_with_id(id);
      return number == 0 ? std::nullopt : std::optional{entry_of(table, number)};
    });
  }

  std::vector<DeadLetter> dead_letters(std::size_t max) override {
    return dead_letters_of(peek(State::dead, max, 0));
  }

  bool remove(std::int64_t number) override {
    return up_to_date([&](auto& table) {
      const std::optional<Row> row = table.find(number);
      if (row) QueueRules{table}.remove(*row);
      return row.has_value();
    });
  }

  bool requeue(std::int64_t number) override {
    return up_to_date([&](auto& table) { return QueueRules{table}.requeue(number); });
  }

  std::size_t requeue_dead_letters() override {
    return up_to_date([](auto& table) {
      QueueRules rules{table};
      std::size_t count = 0;
      for (const std::int64_t number : table.numbers(Stage::dead, 0, any_count))
        count += rules.requeue(number) ? 1U : 0U;
      return count;
    });
  }

  // A purge takes several transactions, so that other receivers can renew their locks in between.
  // The newest messages go first, because removing the first message of a session would change the
  // state of the next.
  std::size_t purge(State state) override {
    std::vector<std::int64_t> left =
        up_to_date([&](auto& table) { return numbers_in(table, state, 0, any_count); });
    return in_parts("purge", [&](std::size_t& count) {
      while (!left.empty()) count += purge_slice(state, left);
    });
  }

  void send_every(const std::string& name, Millis period, const Message& message) override {
    source_.transact(
        [&](auto& table) { QueueRules{table}.send_every(name, period.count(), message); });
  }

  bool cancel_every(const std::string& name) override {
    bool was_there = false;
    source_.transact([&](auto& table) { was_there = table.erase_schedule(name); });
    return was_there;
  }

 private:
  // Handles everything that is due, and then returns `work(table)`, in one transaction.
  template <class Work>
  auto up_to_date(Work work) {
    std::invoke_result_t<Work, typename Source::Table&> result{};
    source_.transact([&](auto& table) {
      QueueRules{table}.catch_up();
      result = work(table);
    });
    return result;
  }

  template <class Table>
  static std::vector<std::int64_t> numbers_in(Table& table, State state, std::int64_t after,
                                              std::size_t max) {
    std::vector<std::int64_t> numbers = table.numbers(stage_of(state), after, max);
    if (state != State::ready) return numbers;
    for (const std::int64_t number : table.numbers(Stage::behind, after, max))
      numbers.push_back(number);
    std::sort(numbers.begin(), numbers.end());
    numbers.resize((std::min)(numbers.size(), max));
    return numbers;
  }

  template <class Table>
  static Entry entry_of(Table& table, std::int64_t number) {
    auto [row, content] = table.whole(number);
    return {number,
            state_of(row.stage),
            std::move(content.message),
            row.deliveries,
            std::move(content.checkpoint),
            content.is_damaged ? reason_damaged : std::move(content.reason),
            std::move(content.error)};
  }

  std::size_t purge_slice(State state, std::vector<std::int64_t>& left) {
    constexpr int slice = 2000;
    std::size_t count = 0;
    source_.transact([&](auto& table) {
      QueueRules rules{table};
      for (int i = 0; i < slice && !left.empty(); ++i, left.pop_back()) {
        const std::optional<Row> row = table.find(left.back());
        if (!row || state_of(row->stage) != state) continue;
        rules.remove(*row);
        ++count;
      }
    });
    return count;
  }

  Source source_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
