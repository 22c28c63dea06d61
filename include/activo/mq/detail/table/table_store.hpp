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

#include "activo/mq/detail/stores/in_parts.hpp"
#include "activo/mq/detail/table/queue_rules.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

// `Source::transact(work)` calls `work(table)` in a transaction, and may do so again after a
// failure. `read(work)` is for work that changes nothing, and holds up nobody. A Source also has
// `options()` and `refresh()`. After `watch_for(store)`, it notifies that store of other processes'
// changes for at least its `poll_interval`.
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

  void send(const std::vector<Message>& messages) override { add(messages); }
  bool send_if_new(const Message& message) override { return add({message}) > 0; }

  void set_paused(bool paused) override {
    source_.transact([&](auto& table) { table.set_paused(paused); });
  }

  bool is_paused() override {
    bool paused = false;
    source_.read([&](auto& table) { paused = table.is_paused(); });
    return paused;
  }

  Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    return claim_with({receiver, token, false}, max);
  }

  Claims claim_together(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    return claim_with({receiver, token, true}, max);
  }

  bool single_out(Lock lock) override {
    return changed([&](auto& table) { return QueueRules{table}.single_out(lock); });
  }

  void change(std::vector<Change>& changes) override {
    std::size_t done = 0;
    try {
      for (std::size_t size = changes.size(); done < changes.size();) {
        done = with_room(size, [&] {
          const std::size_t end = (std::min)(done + size, changes.size());
          source_.transact([&](auto& table) {
            QueueRules{table}.change({changes.data() + done, changes.data() + end});
          });
          return end;
        });
      }
    } catch (const BrokerError&) {
      if (done == 0) throw;
      for (; done < changes.size(); ++done) changes[done].error = std::current_exception();
    }
  }

  void hold_sessions(std::int64_t receiver, bool keep) override {
    bool has_any = false;
    source_.read([&](auto& table) { has_any = table.has_sessions(); });
    if (!has_any) return;  // So that an idle receiver does not write.
    const auto hold = [&](auto& table) {
      keep ? QueueRules{table}.keep_sessions(receiver) : QueueRules{table}.free_sessions(receiver);
    };
    source_.transact(hold, Purpose::claim);
  }

  Counts counts() override {
    return up_to_date([](auto& table) {
      return Counts{table.count(Stage::ready) + table.count(Stage::behind),
                    table.count(Stage::locked),
                    table.count(Stage::scheduled),
                    table.count(Stage::dead),
                    bounded(Millis{table.now() - table.ready_since()}),
                    table.count(Stage::completed),
                    bounded(Millis{table.now() - table.locked_since()})};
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
    return changed([&](auto& table) {
      const std::optional<Row> row = table.find(number);
      if (row) QueueRules{table}.remove(*row);
      return row.has_value();
    });
  }

  bool release_lock(std::int64_t number) override {
    return changed([&](auto& table) { return QueueRules{table}.release(number); });
  }

  bool requeue(std::int64_t number) override {
    up_to_date([](auto&) { return true; });
    return changed([&](auto& table) { return QueueRules{table}.requeue(number); });
  }

  std::size_t requeue_dead_letters() override {
    return in_slices("requeue", listed(State::dead),
                     [](auto& rules, const Row& row) { return rules.requeue(row.number); });
  }

  // The newest messages go first, because removing the first message of a session would change the
  // state of the next.
  std::size_t purge(State state) override {
    std::vector<std::int64_t> numbers = listed(state);
    std::reverse(numbers.begin(), numbers.end());
    return in_slices("purge", numbers, [&](auto& rules, const Row& row) {
      return state_of(row.stage) == state && (rules.remove(row), true);
    });
  }

  void send_every(const std::string& name, Millis period, const Message& message) override {
    source_.transact(
        [&](auto& table) { QueueRules{table}.send_every(name, period.count(), message); });
  }

  bool cancel_every(const std::string& name) override {
    return changed([&](auto& table) { return table.erase_schedule(name); });
  }

  std::vector<Schedule> list_schedules() override {
    return up_to_date([](auto& table) {
      std::vector<Schedule> all;
      for (const std::string& name : table.schedule_names()) {
        StoredSchedule stored = table.schedule(name).value();
        all.push_back({name, Millis{stored.period}, wall_time(stored.ticks.next),
                       std::move(stored.content.message)});
      }
      return all;
    });
  }

 private:
  // Returns how many were not duplicates.
  std::size_t add(const std::vector<Message>& messages) {
    std::optional<std::size_t> added;
    // Messages that have expired may leave room, once all that is due has been handled.
    bool is_behind = false;
    const auto work = [&](auto& table) {
      added = QueueRules{table}.send(messages);
      is_behind = !added && table.next_due() <= table.now();
    };
    for (;;) {
      source_.transact(work, Purpose::send);
      if (added) return *added;
      if (!is_behind) throw_full(options());
    }
  }

  template <class Work>
  using ResultOf = std::invoke_result_t<Work, typename Source::Table&>;

  template <class Work>
  auto changed(Work work) {
    ResultOf<Work> result{};
    source_.transact([&](auto& table) { result = work(table); });
    return result;
  }

  // Returns `work()`, which handles `size` messages, and lowers `size` while the disk is too full.
  template <class Work>
  static auto with_room(std::size_t& size, Work work) {
    for (;; size = (size + 3) / 4) {
      try {
        return work();
      } catch (const DiskFull&) {
        if (size <= 1) throw;
      }
    }
  }

  // Handles everything that is due, in as many transactions as that takes, and then returns
  // `look(table)`. If nothing is due, it only reads.
  template <class Look>
  auto up_to_date(Look look) {
    std::optional<ResultOf<Look>> result;
    std::int64_t asked = 0;
    source_.read([&](auto& table) {
      asked = table.now();
      if (table.next_due() > asked) result.emplace(look(table));
    });
    std::size_t size = largest_slice;
    const auto step = [&](auto& table) {
      result.reset();
      if (QueueRules{table, size}.catch_up() > (std::min)(asked, table.now()))
        result.emplace(look(table));
    };
    while (!result) with_room(size, [&] { source_.transact(step); });
    return std::move(*result);
  }

  // How long it is until a claim of this receiver has something to do.
  template <class Table>
  static Millis time_to_work(Table& table, std::int64_t receiver) {
    Allowance allowed{0};
    if (table.has_ready(receiver)) allowed = allowance_of(table);
    if (allowed.count > 0) return {};
    Millis longest = Source::poll_interval;
    // A receiver keeps its sessions by asking.
    if (table.has_sessions())
      longest = std::clamp(table.options().lock_duration / 4, Millis{50}, longest);
    return std::clamp(Millis{(std::min)(allowed.grows_at, table.next_due()) - table.now()},
                      Millis{0}, longest);
  }

  // It looks before it writes, so that an idle receiver is in nobody's way.
  Claims claim_with(NewLock lock, std::size_t max) {
    Claims found;
    source_.read([&](auto& table) { found.look_again = time_to_work(table, lock.receiver); });
    std::size_t size = (std::max)(max, largest_slice);
    const auto take = [&](auto& table) {
      QueueRules rules{table, size};
      rules.catch_up();
      found.claims = rules.claim(lock, (std::min)(max, size));
      if (found.claims.empty()) found.look_again = time_to_work(table, lock.receiver);
    };
    if (found.look_again.count() == 0)
      with_room(size, [&] { source_.transact(take, Purpose::claim); });
    if (found.look_again.count() > 0) source_.watch_for(*this);
    return found;
  }

  std::vector<std::int64_t> listed(State state) {
    return up_to_date([&](auto& table) { return numbers_in(table, state, 0, any_count); });
  }

  // Returns for how many of the rows `work(rules, row)` is true. It takes several transactions, so
  // that other receivers can renew their locks in between.
  template <class Work>
  std::size_t in_slices(const char* what, const std::vector<std::int64_t>& numbers, Work work) {
    return in_parts(what, [&](std::size_t& count) {
      std::size_t size = largest_slice;
      for (std::size_t first = 0; first < numbers.size(); first += size) {
        const auto slice = [&](auto& table) {
          QueueRules rules{table};
          std::size_t done = 0;
          for (std::size_t i = first; i < (std::min)(first + size, numbers.size()); ++i) {
            const std::optional<Row> row = table.find(numbers[i]);
            done += row && work(rules, *row) ? 1U : 0U;
          }
          return done;
        };
        count += with_room(size, [&] { return changed(slice); });
      }
    });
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
    Entry entry{number,
                state_of(row.stage),
                std::move(content.message),
                row.deliveries,
                std::move(content.checkpoint),
                content.is_damaged ? reason_damaged : std::move(content.reason),
                std::move(content.error),
                std::move(content.result)};
    set_history(entry, row.sent, row.start, row.locked, std::move(content.holder));
    return entry;
  }

  Source source_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
