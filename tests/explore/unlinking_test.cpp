// A waiting message belongs to whoever unlinks it. Here the threads that may unlink one race for
// it, in each place where it can wait.
#include <array>
#include <vector>

#include "explore/scenario.hpp"

namespace unlinking {

struct Door {
  bool is_open() const { return detail::yield(), open; }
  bool open = false;
};

// Where the calls wait.
enum class Wait { ready, aside, asleep, guard, own_order, own_order_and_guard, capacity, count };

// The bits of what races with the calls' start.
constexpr unsigned cancel = 1;
constexpr unsigned time_out = 2;
constexpr unsigned new_priority = 4;
constexpr unsigned move = 8;

class Race {
 public:
  Race(std::uint64_t seed, unsigned rivals)
      : wait_(static_cast<Wait>(seed % static_cast<std::uint64_t>(Wait::count))),
        rivals_(rivals),
        scheduler_((rivals & move) != 0 || wait_ == Wait::aside ? 2 : 1 + seed % 2,
                   (rivals & move) == 0 && seed % 5 == 0 ? FairShare{} : SortStrategy{}) {}

  bool run() {
    if (wait_ == Wait::aside) door_.post([](Door&) { detail::sleep_for(150us); });
    for (std::size_t i = 0; i < calls_.size(); ++i) calls_[i] = send(i);
    const detail::Thread canceller{[&] {
      for (std::size_t i = 0; (rivals_ & cancel) != 0 && i < 2; ++i) {
        dawdle();
        withdrawn_[i] = calls_[i].cancel();
      }
    }};
    const detail::Thread reorderer{[&] {
      for (int i = 0; (rivals_ & new_priority) != 0 && i < 3; ++i) {
        dawdle();
        calls_[explorer::random(calls_.size())].set_priority(Priority{i - 1});
      }
    }};
    // A worker that sends to an idle object adopts it, and a free one steals behind a long call.
    for (std::size_t i = 0; (rivals_ & move) != 0 && i < 3; ++i) {
      neighbours_[i % 2].post([door = door_](int&) {
        door.post([](Door&) {});
        detail::sleep_for(1us * explorer::random(2) * explorer::random(900));
      });
    }
    dawdle();
    door_.post([](Door& door) { door.open = true; });
    canceller.join();
    reorderer.join();
    for (const Future<void>& call : calls_) call.wait();
    return is_in_order();
  }

 private:
  ObjectOptions options() const {
    if (wait_ == Wait::capacity) return ObjectOptions{}.capacity(16, Overflow::drop_oldest);
    const bool has_order = wait_ == Wait::own_order || wait_ == Wait::own_order_and_guard;
    return has_order ? ObjectOptions{}.strategy(PriorityAndLIFO{}) : ObjectOptions{};
  }

  Future<void> send(std::size_t i) {
    const auto work = [this, i](Door&) {
      ++runs_[i];
      overlapped_ = overlapped_ || ++running_ > 1;
      detail::yield();
      --running_;
    };
    const auto with_guard = [&](auto given) {
      const bool is_guarded = wait_ == Wait::guard || wait_ == Wait::own_order_and_guard;
      return is_guarded ? door_.call(with(given, when(&Door::is_open)), work)
                        : door_.call(given, work);
    };
    const auto delay = after(1us * (wait_ == Wait::asleep ? explorer::random(300) : 0));
    if ((rivals_ & time_out) != 0 && i != 1)
      return with_guard(with(delay, timeout(1us * explorer::random(300))));
    return wait_ == Wait::asleep ? with_guard(with(delay)) : with_guard(with());
  }

  bool is_in_order() {
    scheduler_.wait_idle();
    const SchedulerStats stats = scheduler_.stats();
    bool is_right = !overlapped_ && stats.queued + stats.held + stats.sleeping == 0;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      const FutureState state = calls_[i].state();
      is_right = is_right && runs_[i] == (state == FutureState::succeeded ? 1 : 0) &&
                 withdrawn_[i] == (state == FutureState::cancelled) &&
                 (state != FutureState::failed || ((rivals_ & time_out) != 0 && i != 1));
    }
    door_.shutdown().get();  // It would wait for a message that has been lost.
    scheduler_.shutdown();
    return is_right;
  }

  const Wait wait_;
  const unsigned rivals_;
  std::array<int, 3> runs_{};
  std::array<bool, 3> withdrawn_{};
  int running_ = 0;
  bool overlapped_ = false;
  Scheduler scheduler_;
  const Proxy<Door> door_ = make_active<Door>(scheduler_, options());
  const std::array<Proxy<int>, 2> neighbours_{make_active<int>(scheduler_),
                                              make_active<int>(scheduler_)};
  std::array<Future<void>, 3> calls_;
};

void explore_race(unsigned rivals) {
  explore(420, [rivals](std::uint64_t seed) { return Race{seed, rivals}.run(); });
}

}  // namespace unlinking

TEST_CASE("explored: unlinking for a cancel races with the start") {
  unlinking::explore_race(unlinking::cancel);
}

TEST_CASE("explored: unlinking for a time-out races with the start and a cancel") {
  unlinking::explore_race(unlinking::time_out | unlinking::cancel);
}

TEST_CASE("explored: unlinking for a new priority races with the start, a cancel and a time-out") {
  unlinking::explore_race(unlinking::new_priority | unlinking::cancel | unlinking::time_out);
}

TEST_CASE("explored: every unlinking races with a move to another worker") {
  using namespace unlinking;
  explore_race(move | GENERATE(as<unsigned>{}, cancel, time_out, new_priority | cancel | time_out));
}
