// A feature is one entry of a table. It changes the recipe that a play follows, and says which
// other features it cannot be combined with.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "stress/crossing/job.hpp"

namespace crossing {

class Play;
struct Witness;

using Traits = std::uint64_t;

namespace trait {
// A play has one choice of each of these.
inline constexpr Traits scheduler = 1ULL << 0U;
inline constexpr Traits strategy = 1ULL << 1U;
inline constexpr Traits own_strategy = 1ULL << 2U;
inline constexpr Traits capacity = 1ULL << 3U;
inline constexpr Traits origin = 1ULL << 4U;
inline constexpr Traits way = 1ULL << 5U;  // Any way of sending but `call` and `start`.
inline constexpr Traits returns_future = 1ULL << 6U;
inline constexpr Traits time_limit = 1ULL << 7U;
// Features that exclude each other name these.
inline constexpr Traits threads = 1ULL << 8U;
inline constexpr Traits real_time = 1ULL << 9U;
inline constexpr Traits pool = 1ULL << 10U;
inline constexpr Traits task = 1ULL << 11U;
inline constexpr Traits option = 1ULL << 12U;
inline constexpr Traits call_option = 1ULL << 13U;  // One that `every` does not take.
inline constexpr Traits blocks_sender = 1ULL << 14U;
inline constexpr Traits many_objects = 1ULL << 15U;
inline constexpr Traits never_built = 1ULL << 16U;
inline constexpr Traits stops_objects = 1ULL << 17U;
inline constexpr Traits drops_proxies = 1ULL << 18U;
inline constexpr Traits stops_scheduler = 1ULL << 19U;
inline constexpr Traits weak = 1ULL << 20U;
// A play and its checks ask for these.
inline constexpr Traits reorders = 1ULL << 21U;
inline constexpr Traits upsets_priority = 1ULL << 22U;  // Jobs may not run by their own priorities.
inline constexpr Traits derived = 1ULL << 23U;
inline constexpr Traits built_later = 1ULL << 24U;
inline constexpr Traits manual_drive = 1ULL << 25U;
inline constexpr Traits in_continuations = 1ULL << 26U;
inline constexpr Traits nests_waits = 1ULL << 27U;
inline constexpr Traits cancels = 1ULL << 28U;
inline constexpr Traits periodic = 1ULL << 29U;
inline constexpr Traits no_threads = 1ULL << 30U;
inline constexpr Traits limit = 1ULL << 31U;
inline constexpr Traits calls_itself = 1ULL << 33U;
inline constexpr Traits drops_calls = 1ULL << 34U;
inline constexpr Traits ending = stops_objects | drops_proxies | stops_scheduler;
// The features that hold work up or end it have one of these.
inline constexpr Traits holds_up = 1ULL << 32U;  // For those that have none of the others.
inline constexpr Traits affects_waits = holds_up | capacity | origin | way | returns_future |
                                        ending | time_limit | pool | cancels | limit;
}  // namespace trait

// What the features do at one stage of a play, in the order in which they were added.
template <class... Args>
class Hooks {
 public:
  using Hook = std::function<void(Play&, Args...)>;

  void add(Hook hook) { hooks_.push_back(std::move(hook)); }
  bool empty() const { return hooks_.empty(); }
  auto begin() const { return hooks_.begin(); }
  auto end() const { return hooks_.end(); }

  void operator()(Play& play, Args... args) const {
    for (const Hook& hook : hooks_) hook(play, args...);
  }

 private:
  std::vector<Hook> hooks_;
};

// The members are in the order in which a play uses them.
struct Recipe {
  Traits traits = 0;  // Those of all its features.

  std::function<std::unique_ptr<Scheduler>(const SortStrategy&)> make_scheduler;
  SortStrategy strategy = PriorityAndFIFO{};
  ObjectOptions object;
  Hooks<Job&> prepare;
  Hooks<> set_up;

  // Calls Play::send for each job, and returns once all are sent. The default is a plain loop.
  std::function<void(Play&)> origin;
  Hooks<> before_sending;
  // Sends the job, and returns its future. The default is `call`.
  std::function<Future<long>(Play&, Job&)> way;
  Hooks<Job&> after_sending;
  // Each makes Link::result from Link::source.
  Hooks<Link&> links;

  // These run on the object's turn. Those of `on_start` only check, so no other job comes first.
  Hooks<const Job&> on_start;
  Hooks<Job&, Subject&> on_turn;
  std::function<Future<long>(Play&, Subject&, const std::shared_ptr<Witness>&)> returned;
  Hooks<const Job&, const Future<long>&> on_returned;  // Unless the job is a task.
  // After each step that does work, a task has one step for each of these.
  std::vector<std::function<Step<long, long>(Play&)>> between_steps;

  // These get some of the ends before the scheduler is driven, and some midway.
  Hooks<const End&> steer;
  Hooks<> midway;
  Hooks<> ending;
  Hooks<> after_ending;

  // These run once all the work has ended.
  Hooks<> checks;
};

struct Feature {
  const char* name;
  Traits is;
  Traits excludes;
  void (*add_to)(Recipe&);
};

using Features = std::vector<Feature>;

// The parts of the table. Each has a file of its own.
Features scheduler_features();
Features object_features();
Features call_features();
Features future_features();
Features task_features();
Features coroutine_features();
Features asio_features();

}  // namespace crossing
