// Objects that talk to each other on activo, through its public API and with its default settings.
#include <cstdint>
#include <utility>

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

const bool added = talking::add_suite<ActivoRuntime>("activo") &&
                   talking::add_for_workers("busy_pool", "activo", busy_pool);

}  // namespace
}  // namespace bench
