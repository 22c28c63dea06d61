// Objects that talk to each other on activo, through its public API and with its default settings.
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include <activo/activo.hpp>

#include "busy_work.hpp"
#include "talking/suite.hpp"

namespace bench {
namespace {

class ActivoRuntime {
 public:
  template <class T>
  using Ref = activo::Proxy<T>;

  explicit ActivoRuntime(std::size_t workers) : scheduler_{workers} {}

  template <class T, class... Args>
  Ref<T> make(Args&&... args) {
    return activo::make_active<T>(scheduler_, std::forward<Args>(args)...);
  }

  template <auto Method, class T, class... Args>
  static void send(const Ref<T>& to, const Args&... args) {
    to.post(Method, args...);
  }

  template <auto Method, auto Reply, class T, class Own>
  static void ask(const Ref<T>& to, const Ref<Own>& own, long argument) {
    to.call(Method, argument).then(own, Reply);
  }

  void stop() { scheduler_.wait_idle(); }

 private:
  activo::Scheduler scheduler_;
};

// One sender gives jobs of a microsecond to a pool that has an instance for each worker.
Figures busy_pool(std::size_t workers) {
  struct alignas(128) Labourer {
    explicit Labourer(talking::Results& all) : results(all) {}
    Labourer(const Labourer&) = delete;
    Labourer& operator=(const Labourer&) = delete;
    ~Labourer() { results.report(jobs); }
    void work(long rounds, std::uint64_t expected) {
      check(churn(1, rounds) == expected);
      ++jobs;
    }
    talking::Results& results;
    long jobs = 0;
  };
  const long jobs = scaled(25'000);
  const long rounds = rounds_in_a_microsecond();
  const std::uint64_t expected = churn(1, rounds);
  talking::Results results{workers};
  activo::Scheduler scheduler{workers};
  auto pool = activo::make_pool<Labourer>(scheduler, workers, results);
  return per_operation(jobs, [&] {
    for (long i = 0; i < jobs; ++i) pool.post(&Labourer::work, rounds, expected);
    pool = {};
    check(results.sum() == jobs);
  });
}

// A master gives each of 16 objects a job of ten microseconds, and waits for all before the next.
Figures busy_master(std::size_t workers) {
  constexpr long helpers = 16;
  const long jobs = helpers * scaled(200);
  const long rounds = 10 * rounds_in_a_microsecond();
  const std::uint64_t expected = churn(1, rounds);
  talking::Results results{1};
  activo::Scheduler scheduler{workers};
  const auto master = activo::make_active<long>(scheduler);
  std::vector<activo::Proxy<int>> team(helpers);
  for (auto& helper : team) helper = activo::make_active<int>(scheduler);
  std::function<void()> hand_out;
  const auto answer = [&](long& done) {
    if (++done == jobs) return results.report(done);
    if (done % helpers == 0) hand_out();
  };
  const auto job = [&](int&) { check(churn(1, rounds) == expected), master.post(answer); };
  hand_out = [&] {
    for (const auto& helper : team) helper.post(job);
  };
  return per_operation(jobs, [&] {
    hand_out();
    check(results.sum() == jobs);
    scheduler.wait_idle();
  });
}

// One outside thread deals calls that do next to nothing to 60 objects in turn.
Figures dealer(std::size_t workers) {
  const long calls = scaled(1'000'000);
  activo::Scheduler scheduler{workers};
  std::vector<activo::Proxy<long>> players(60);
  for (auto& player : players) player = activo::make_active<long>(scheduler);
  return per_operation(calls, [&] {
    for (long i = 0; i < calls; ++i)
      players[static_cast<std::size_t>(i) % players.size()].post([](long& cards) { ++cards; });
    long dealt = 0;
    for (const auto& player : players) dealt += player.call([](long cards) { return cards; }).get();
    check(dealt == calls);
  });
}

const bool added = talking::add_suite<ActivoRuntime>("activo") &&
                   talking::add_for_workers("dealer", "activo", dealer) &&
                   talking::add_for_workers("busy_pool", "activo", busy_pool) &&
                   talking::add_for_workers("busy_master", "activo", busy_master);

}  // namespace
}  // namespace bench
