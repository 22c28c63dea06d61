// The books on one piece of work, and on the continuations that follow it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "stress/crossing/target.hpp"

namespace crossing {

// How a job calls its own object, if it does.
enum class Inner { plain, when_room, keyed, delayed, within, when_all, when_any };

// A call, a post, a periodic call or a task. Its result is its number.
struct Job {
  // Jobs whose numbers differ by this get the same rolls, so that a larger play has the same mix.
  static constexpr long period = 12;

  // A number below `bound`, which depends only on the seed.
  int roll(int bound) {
    dice = dice * 6364136223846793005U + 1442695040888963407U;
    return static_cast<int>((dice >> 33U) % static_cast<unsigned>(bound));
  }

  // The job waits for something that a drain does not wait for, so a drain may end it.
  void lose_in_drain() { is_lost_in_drain = true; }
  // The same, and Shutdown::finish may end it too.
  void lose_in_any_shutdown() { is_lost_in_drain = is_lost_in_finish = true; }

  long number = 0;
  std::uint64_t dice = 0;
  Target* target = nullptr;

  // Its options. What is empty or zero is not given.
  std::optional<Priority> priority;
  Clock::duration delay{};
  std::optional<Clock::duration> timeout;
  std::optional<Clock::time_point> deadline;
  std::int64_t tag = 0;
  std::optional<int> key;  // No other job has the same negative one.
  std::optional<int> replaces;
  bool is_guarded = false;
  bool interleaves = false;  // This is not given to a call with `replace`.
  int attempts = 1;
  bool starts_suspended = false;

  // What it is to do.
  bool throws = false;
  bool is_unread = false;  // The audit leaves its futures alone, so its failure must be reported.
  Inner inner = Inner::plain;
  bool inner_interleaves = false;
  long turns = 1;  // How many steps or ticks it has.
  Clock::time_point not_before{};
  long* line = nullptr;  // The number of the last job that this one must follow.

  // What the documentation allows, beside the job's own result.
  Outcomes may = 0;
  Outcomes may_be_turned_away = 0;  // The outcomes that count as `refused` or `dropped`.
  Outcomes may_in_shutdown = 0;
  Outcomes may_when_cancelling = 0;
  Outcomes links_may = 0;
  bool may_start_early = false;
  bool is_lost_in_drain = false;
  bool is_lost_in_finish = false;
  bool needs_a_proxy = false;  // It is cancelled once its object has none.

  // What has happened.
  Future<long> future;
  Task<long, long> task;
  Count runs;
  Count partials;
  Count halves;     // Its work has two halves, with waits for other calls in between.
  Count clean_ups;  // Those that have begun and not ended.
  bool must_not_run = false;
};

// A continuation, or any other future that is made from `source`.
struct Link {
  enum class Runs { never, on_success, on_failure, always };

  // For the continuation to call.
  long run() {
    expect(runs.add() == 0, "a continuation runs once");
    return job->number;
  }

  Job* job = nullptr;
  Future<long> source;
  Future<long> result;
  Runs when = Runs::never;
  bool is_weak = false;
  Outcomes may = 0;  // Beside the outcome that follows from that of `source`.
  Outcomes may_in_shutdown = 0;
  Count runs;
};

// The last future of a chain, which is the one that a user would steer.
struct End {
  Job* job;
  Future<long> future;
};

}  // namespace crossing
