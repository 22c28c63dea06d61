// max_in_flight against cancels, time-outs, shutdowns and itself.
#include <array>
#include <atomic>
#include <optional>
#include <vector>

#include "explore/scenario.hpp"

namespace limit {

struct Account {
  bool is_quiet() const { return inside == 0; }
  int inside = 0;
};

// Calls that each wait for a slow object, and must never be more than the limit.
class Crowd {
 public:
  explicit Crowd(std::uint64_t seed)
      : limit_(1 + seed % 2),
        is_pool_(seed % 5 == 0),
        has_order_(seed % 7 == 0),
        scheduler_(std::in_place, 1 + seed / 2 % 2) {
    scheduler_->on_error([](const std::exception_ptr&) {});
    for (std::size_t i = 0; i < calls.size(); ++i) calls[i] = send(i);
  }

  void stop(Shutdown how, bool whole) {
    whole ? scheduler_->shutdown(how)
          : (is_pool_ ? pool_.shutdown(how) : account_.shutdown(how)).wait();
  }

  // Returns whether the limit has held, and a slot is still to be had.
  bool settles(bool is_open) {
    for (const Future<void>& call : calls) call.wait();
    const auto nothing = [](Account&) {};
    if (is_open) (is_pool_ ? pool_.call(nothing) : account_.call(nothing)).get();
    scheduler_.reset();
    return !is_over_;
  }

  std::array<Future<void>, 4> calls;
  std::array<bool, 4> has_started{};

 private:
  ObjectOptions options() const {
    ObjectOptions given = ObjectOptions{}.max_in_flight(limit_);
    return has_order_ ? given.strategy(PriorityAndLIFO{}) : given;
  }

  Future<void> send(std::size_t i) {
    const auto work = [this, i](Account&) {
      has_started[i] = true;
      if (++inside_ > limit_) is_over_ = true;
      return slow_.call([](int&) { dawdle(); }).finally([this] { --inside_; });
    };
    if (is_pool_) return i % 2 == 0 ? pool_.call(with(key(1)), work) : pool_.call(work);
    return i == 1 ? account_.call(with(when(&Account::is_quiet)), work) : account_.call(work);
  }

  const std::size_t limit_;
  const bool is_pool_;
  const bool has_order_;
  std::atomic<std::size_t> inside_{0};
  bool is_over_ = false;
  Scheduler elsewhere_;
  const Proxy<int> slow_ = make_active<int>(elsewhere_);
  std::optional<Scheduler> scheduler_;
  const Proxy<Account> account_ = make_active<Account>(*scheduler_, options());
  const Pool<Account> pool_ = make_pool<Account>(*scheduler_, 2, options());
};

TEST_CASE("explore: max_in_flight holds against cancels and new priorities, and loses no slot") {
  explore(400, [](std::uint64_t seed) {
    Crowd crowd{seed};
    std::array<bool, 4> withdrawn{};
    detail::Thread reorderer{[&] {
      dawdle();
      crowd.calls[explorer::random(4)].set_priority(explorer::random(2) == 0 ? Priority::low
                                                                             : Priority::high);
    }};
    for (int i = 0; i < 2; ++i) {
      dawdle();
      const std::uint64_t which = explorer::random(4);
      withdrawn[which] = crowd.calls[which].cancel() || withdrawn[which];
    }
    reorderer.join();
    bool is_right = crowd.settles(true);
    for (std::size_t i = 0; i < 4; ++i) is_right = is_right && withdrawn[i] != crowd.has_started[i];
    return is_right;
  });
}

TEST_CASE("explore: a shutdown ends each call behind max_in_flight, and only a cancel loses one") {
  explore(400, [](std::uint64_t seed) {
    Crowd crowd{seed};
    const auto how = static_cast<Shutdown>(explorer::random(3));
    detail::Thread canceller{[&] { dawdle(), crowd.calls[2].cancel(); }};
    dawdle();
    crowd.stop(how, explorer::random(2) == 0);
    canceller.join();
    bool is_right = crowd.settles(false);
    for (const std::size_t i : {0U, 1U, 3U})
      is_right =
          is_right && (how == Shutdown::cancel || crowd.calls[i].state() == FutureState::succeeded);
    return is_right;
  });
}

TEST_CASE(
    "explore: exclusive calls that wait for each other lose one call at most, and never hang") {
  explore(400, [](std::uint64_t seed) {
    Scheduler scheduler{2};
    const ObjectOptions options = ObjectOptions{}.max_in_flight(1);
    const std::array both{make_active<int>(scheduler, options),
                          make_active<int>(scheduler, options)};
    const std::array<Promise<void>, 2> starts;
    std::vector<Future<void>> calls;
    for (std::size_t i = 0; i < 2; ++i) {
      calls.push_back(both[i].call([&, i](int&) {
        return starts[i].future().then([&, i] { return both[1 - i].call([](int&) {}); });
      }));
      if (seed % 2 == 0) both[i].post([](int&) {});
    }
    detail::Thread other{[&] { dawdle(), starts[1].set_value(); }};
    dawdle();
    starts[0].set_value();
    if (seed % 3 == 0) dawdle(), calls[0].cancel();
    other.join();
    for (const Future<void>& call : calls) call.wait();
    return calls[0].state() != FutureState::failed || calls[1].state() != FutureState::failed;
  });
}

}  // namespace limit
