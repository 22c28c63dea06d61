// What a scheduler shows of itself: its options, its objects, and the names in errors and traces.
#include <atomic>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <thread>

#include <activo/trace.hpp>

#include "support/any_scheduler.hpp"

namespace seeing {

// Its queued, held, sleeping, running and in_flight. Empty if the object is not listed.
Ints counts_of(const Scheduler& scheduler, const std::string& name) {
  for (const ObjectStats& one : scheduler.objects()) {
    if (one.name != name) continue;
    Ints counts;
    for (const std::size_t count : {one.queued, one.held, one.sleeping, one.running, one.in_flight})
      counts.push_back(static_cast<int>(count));
    return counts;
  }
  return {};
}

ObjectOptions called(const char* name) { return ObjectOptions{}.name(name); }

TEST_CASE_METHOD(AnyScheduler, "objects() lists the objects that have work, and no other") {
  const auto idle = make_active<Log>(scheduler, called("idle"));
  const auto guarded = make_active<Log>(scheduler, called("guarded"));
  const auto waiting = make_active<Log>(scheduler, called("waiting").max_in_flight(2));
  const auto plain = make_active<Log>(scheduler);
  const Promise<void> go;
  const auto timer = scheduler.timer(1h);
  result(idle.call(with(after(1us)), &Log::all));
  guarded.post(with(when(&Log::is_open)), &Log::add, 1);
  const auto delayed = guarded.call(with(after(1h)), &Log::add, 1);
  for (int i = 0; i < 5; ++i) waiting.post([&](Log&) { return go.future(); });
  scheduler.wait_idle();
  scheduler.suspend();
  for (int i = 0; i < 4; ++i) plain.post(&Log::add, i);

  const std::vector<ObjectStats> all = scheduler.objects();
  REQUIRE(all.size() == 3);
  CHECK(all[0].name == "Log");
  CHECK(all[1].name == "waiting");
  CHECK(counts_of(scheduler, "Log") == Ints{4, 0, 0, 0, 0});
  CHECK(counts_of(scheduler, "waiting") == Ints{3, 0, 0, 0, 2});
  CHECK(counts_of(scheduler, "guarded") == Ints{0, 1, 1, 0, 0});

  scheduler.resume();
  CHECK(items_of(plain) == Ints{0, 1, 2, 3});
  delayed.cancel();
  scheduler.wait_idle();
  CHECK(counts_of(scheduler, "guarded") == Ints{0, 1, 0, 0, 0});
  guarded.post(&Log::set_open, true);
  go.set_value();
  scheduler.wait_idle();
  CHECK(scheduler.objects().empty());
}

TEST_CASE_METHOD(AnyScheduler, "running_for counts from the first snapshot that saw the turn") {
  const auto log = make_active<Log>(scheduler);
  const auto look = [&](Log&) {
    const auto first = scheduler.objects();
    const Clock::time_point seen = Clock::now();
    while (Clock::now() == seen) std::this_thread::yield();
    const auto second = scheduler.objects();
    return first.size() == 1 && first[0].running == 1 && first[0].running_for == 0s &&
           second.size() == 1 && second[0].running_for > 0s;
  };
  scheduler.suspend();
  const std::vector<Future<bool>> looks{log.call(look), log.call(look), log.call(look)};
  scheduler.resume();
  CHECK(result(when_all(looks)) == std::vector<bool>(3, true));
}

TEST_CASE("objects() names each object whose call hangs, with its backlog") {
  const std::size_t workers = GENERATE(1U, 4U);
  Scheduler scheduler{workers, GENERATE(SortStrategy{}, SortStrategy{FairShare{}})};
  const std::vector<Gate> gates(workers);
  std::vector<Proxy<Log>> logs;
  for (const Gate& gate : gates) gate.occupy(logs.emplace_back(make_active<Log>(scheduler)));
  for (int i = 0; i < 100; ++i) logs.back().post(&Log::add, i);
  const std::vector<ObjectStats> all = scheduler.objects();
  for (const Gate& gate : gates) gate.open();
  REQUIRE(all.size() == workers);
  CHECK(all[0].queued == 100);
  for (const ObjectStats& one : all) CHECK(one.running == 1);
}

TEST_CASE("objects() sees the call that a nested run_for has interrupted") {
  Scheduler scheduler{manual};
  const auto outer = make_active<Log>(scheduler, called("outer"));
  const auto inner = make_active<Log>(scheduler, called("inner"));
  const auto seen = outer.call([&](Log&) {
    const auto inside = inner.call([&](Log&) { return scheduler.objects().size(); });
    scheduler.run_for(1h, nested);
    return Ints{static_cast<int>(inside.get()), static_cast<int>(scheduler.objects().size())};
  });
  scheduler.run_for(1h);
  CHECK(seen.get() == Ints{2, 1});
}

TEST_CASE("objects() loses no object among thousands whose work comes and goes") {
  Scheduler scheduler{2};
  std::vector<Proxy<Log>> logs;
  for (int i = 0; i < 5000; ++i) {
    const auto& log = logs.emplace_back(make_active<Log>(scheduler));
    log.post(with(after(1ns)), &Log::add, 1);
    if (i % 100 == 0) log.post(with(when(&Log::is_open)), &Log::add, 2);
    if (i % 3 == 1) logs.back() = {};
  }
  eventually([&] { return scheduler.stats().sleeping == 0; });
  scheduler.wait_idle();
  CHECK(scheduler.objects().size() == scheduler.stats().held);
  CHECK(scheduler.stats().held == 33);
}

TEST_CASE_METHOD(AnyScheduler, "this_call::scheduler is the scheduler that runs the code") {
  struct Built {
    Scheduler* by = &this_call::scheduler();
  };
  const auto here = [](Log&) { return &this_call::scheduler(); };
  CHECK(result(make_active<Log>(scheduler).call(here)) == &scheduler);
  CHECK(result(make_pool<Log>(scheduler, 2).call(here)) == &scheduler);
  CHECK(result(make_active_async<Built>(scheduler).call([](Built& built) { return built.by; })) ==
        &scheduler);
  CHECK(contains(thrown_by([] { this_call::scheduler(); }), "no scheduler is running this code"));
}

TEST_CASE("this_call::scheduler throws once a call has destroyed its Scheduler") {
  auto scheduler = std::make_unique<Scheduler>();
  const auto said = make_active<Log>(*scheduler).call([&](Log&) {
    scheduler.reset();
    return thrown_by([] { this_call::scheduler(); });
  });
  CHECK(contains(said.get(), "has been destroyed"));
}

TEST_CASE("on_thread_start runs once on each worker, before its first message") {
  static thread_local bool is_set_up = false;
  std::mutex mutex;
  std::multiset<std::size_t> indices;
  const auto options = SchedulerOptions{}.on_thread_start([&](std::size_t index) {
    const std::lock_guard lock{mutex};
    indices.insert(index);
    is_set_up = true;
  });
  Scheduler scheduler{3, PriorityAndLIFO{}, options};
  CHECK(indices == std::multiset<std::size_t>{0, 1, 2});
  CHECK(!is_set_up);
  CHECK(make_active<Log>(scheduler).call([](Log&) { return is_set_up; }).get());
}

TEST_CASE("a scheduler's constructor throws what on_thread_start throws") {
  const auto options = SchedulerOptions{}.on_thread_start([](std::size_t index) {
    if (index == 1) throw Error{"no such core"};
  });
  CHECK(thrown_by([&] { Scheduler{3, options}; }) == "no such core");
  CHECK(contains(thrown_by([&] { Scheduler{manual, options}; }), "has no thread"));
  CHECK_THROWS_AS(SchedulerOptions{}.on_thread_start(std::function<void(std::size_t)>{}),
                  std::invalid_argument);
  CHECK_THROWS_AS((Scheduler{0, SchedulerOptions{}}), std::invalid_argument);
  CHECK(Scheduler{2, {}}.stats().ran == 0);
}

#ifdef __linux__
TEST_CASE("a scheduler's name is that of its threads") {
  const auto name_under = [](const char* name) {
    Scheduler scheduler{1, SchedulerOptions{}.name(name)};
    const auto own_name = [](Log&) {
      std::array<char, 16> text{};
      pthread_getname_np(pthread_self(), text.data(), text.size());
      return std::string{text.data()};
    };
    return make_active<Log>(scheduler).call(own_name).get();
  };
  CHECK(name_under("") == "activo-0");
  CHECK(name_under("%s io") == "%s io-0");
  CHECK(name_under("a name that is far too long") == "a name that i-0");
}
#endif

TEST_CASE("a scheduler's name is in its errors and its trace") {
  const auto options = SchedulerOptions{}.name("front \"end\"");
  std::optional<Scheduler> scheduler;
  SECTION("with threads") { scheduler.emplace(1U, options); }
  SECTION("manual") { scheduler.emplace(manual, options); }
  SECTION("simulated") { scheduler.emplace(simulated, options); }
  SECTION("with a seed") { scheduler.emplace(simulated, 7U, options); }
  const auto log = make_active<Log>(*scheduler);
  std::ostringstream json;
  Trace{*scheduler}.write(json);
  CHECK(contains(json.str(), R"("args":{"name":"front \u0022end\u0022"})"));
  scheduler->shutdown();
  CHECK(contains(text_of(log.call(&Log::all).error()), "the scheduler 'front \"end\"' has been"));
}

TEST_CASE("a Deadlock names the scheduler whose workers are all waiting") {
  Scheduler scheduler{1, SchedulerOptions{}.name("small")};
  const auto other = make_active<Log>(scheduler, called("other"));
  const auto call = make_active<Log>(scheduler).call([&](Log&) { other.call(&Log::all).get(); });
  CHECK(
      contains(thrown_by([&] { call.get(); }), "'other', but every worker of 'small' is waiting"));
}

TEST_CASE_METHOD(AnyScheduler, "each Timeout names its object") {
  const auto log = make_active<Log>(scheduler, called("vault").capacity(1));
  const auto closed = with(when(&Log::is_open), timeout(1ms));
  const auto names = [&](const auto& future, const char* text = "on 'vault'") {
    return failed_with<Timeout>(ended(future)) && contains(text_of(future.error()), text);
  };
  CHECK(names(log.call(closed, &Log::all)));
  CHECK(names(log.start(closed, [](Log&, StepContext&) -> Step<void> { return done(); }).future()));
  CHECK(names(log.call(with(when(&Log::is_open)), &Log::all).within(scheduler, 1ms)));
  const auto held = log.call(with(when(&Log::is_open)), &Log::all);
  CHECK(names(log.post_when_room(closed, &Log::all)));
  const auto teller = make_active<Log>(scheduler, called("teller"));
  const auto chain = ready_future().then(teller, [&](Log&) { return Future<Ints>{held}; });
  scheduler.wait_idle();
  CHECK(names(chain.then(teller, [](Log&, const Ints&) {}).within(scheduler, 1ms),
              "on 'teller', which was waiting for 'vault'"));
}

TEST_CASE("a Timeout names the object whose call has ended late") {
  Scheduler scheduler{manual};
  const auto slow = make_active<Log>(scheduler, called("slow")).call([](Log&) {
    const Clock::time_point until = Clock::now() + 2ms;
    while (Clock::now() <= until) std::this_thread::yield();
  });
  const auto limited = slow.within(scheduler, 1ms);
  scheduler.run_for(1h);
  CHECK(contains(text_of(limited.error()), "on 'slow'"));
}

TEST_CASE_METHOD(AnyScheduler, "a trace has the calls that are still running or waiting") {
  const Trace trace{scheduler};
  const Promise<void> go;
  const auto waiting = make_active<Log>(scheduler, called("waiting").max_in_flight(1));
  waiting.post([&](Log&) { return go.future(); });
  waiting.post(&Log::add, 1);
  scheduler.wait_idle();
  const auto write = [&](Log&) {
    std::ostringstream json;
    trace.write(json);
    return json.str();
  };
  const std::string json = result(make_active<Log>(scheduler).call(write));
  CHECK(contains(json, R"("outcome":"running","unfinished":true)"));
  CHECK(contains(json, R"("outcome":"pending","unfinished":true)"));
  CHECK(contains(json, R"("args":{"in_flight":1})"));
  go.set_value();
  scheduler.wait_idle();
  Log unused;
  CHECK(!contains(write(unused), "unfinished"));
}

}  // namespace seeing
