// What a processor costs with many jobs in flight and with none, and how well a rate limit holds.
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>

#include "harness.hpp"
#include "mq/brokers.hpp"
#include "support/postgres.hpp"

namespace bench {
namespace {

namespace mq = activo::mq;

// Each job waits for a promise. Whenever `in_flight` of them wait, the oldest 20 are let go.
Figures with_jobs_in_flight(const mq::Queue& queue, std::size_t in_flight) {
  const auto jobs = static_cast<std::size_t>(scaled(500)) * 100;
  queue.send(std::vector<mq::Message>(jobs + in_flight));
  activo::Scheduler scheduler{2};
  std::mutex mutex;
  std::deque<activo::Promise<void>> waiting;
  std::size_t started = 0;
  double start = 0;
  const activo::Promise<Figures> figures;
  const auto handler = [&](mq::Delivery&) {
    const std::lock_guard lock{mutex};
    activo::Future<void> own = waiting.emplace_back().future();
    if (++started == in_flight) start = cpu_nanoseconds();
    const bool is_last = started == jobs + in_flight;
    if (is_last) {
      figures.set_value(
          Figures{{"value", (cpu_nanoseconds() - start) / static_cast<double>(jobs)},
                  {"threads", static_cast<double>(entries_of("/proc/self/task").size())}});
    }
    if (waiting.size() < in_flight) return own;
    for (; waiting.size() > (is_last ? 0 : in_flight - 20); waiting.pop_front())
      waiting.front().set_value();
    return own;
  };
  const mq::Processor processor{scheduler, queue, handler, {in_flight}};
  return figures.future().get();
}

// The share of a core, in per cent, that this process uses.
Figures with_idle_processors(const std::string& place) {
  const auto broker = broker_at(place);
  activo::Scheduler scheduler{2};
  std::deque<mq::Processor> processors;
  for (int i = 0; i < 100; ++i)
    processors.emplace_back(scheduler, broker->open("idle" + std::to_string(i)),
                            [](mq::Delivery&) { fail(); });
  std::this_thread::sleep_for(scaled(500) * 1ms);
  const double before = cpu_nanoseconds();
  const double span = nanoseconds_for([] { std::this_thread::sleep_for(scaled(10'000) * 1ms); });
  return {{"value", 100 * (cpu_nanoseconds() - before) / span}};
}

// The time for one delivery at 200 a second, and what the limit asks for. The workers log two lines
// for each delivery.
Figures under_a_rate_limit(const std::string& place) {
  mq::QueueOptions options;
  options.rate_limit = 100;
  options.rate_period = 500ms;
  const mq::Queue queue = broker_at(place)->open("q", options);
  const long periods = std::max(scaled(10), 1L);
  const auto jobs = static_cast<std::size_t>(periods + 1) * options.rate_limit;
  const Scratch scratch;
  const std::string log = scratch / "log";
  const auto deliveries = [&] { return fs::exists(log) ? fs::file_size(log) / 8 : 0; };
  std::deque<Process> workers;
  for (int i = 0; i < 4; ++i) workers.emplace_back(Words{ACTIVO_MQ_WORKER, place, log});
  queue.send(std::vector(jobs, mq::Message{"x"}));
  check(eventually([&] { return deliveries() >= options.rate_limit; }));
  Figures figures = per_operation(periods * 100,
                                  [&] { check(eventually([&] { return deliveries() >= jobs; })); });
  check(eventually([&] { return queue.counts().locked == 0; }) && queue.counts().ready == 0 &&
        deliveries() == jobs);
  figures["asked"] = 5e6;
  return figures;
}

template <class Work>
void add_on_databases(const std::string& name, Work work) {
  add("long_" + name + "/sqlite", [work] { return work(Scratch{} / "q.db"); });
  add("long_" + name + "/postgres", [work] { return work(Postgres{"fsync = on"}.address()); });
}

const bool added = [] {
  for (const std::size_t count : {std::size_t{100}, std::size_t{10'000}}) {
    const std::string name = count == 100 ? "few" : "many";
    add("long_" + name + "/memory",
        [count] { return with_jobs_in_flight(mq::MemoryBroker{}.open("q"), count); });
    add_on_databases(name, [count](const std::string& place) {
      return with_jobs_in_flight(broker_at(place)->open("q"), count);
    });
  }
  add_on_databases("idle", with_idle_processors);
  add_on_databases("rate", under_a_rate_limit);
  return true;
}();

}  // namespace
}  // namespace bench
