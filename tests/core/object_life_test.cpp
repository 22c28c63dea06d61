// Building an object on its scheduler, its own proxy and name, and shutting it down.
#include <optional>

#include "support/any_scheduler.hpp"

namespace {

// Writes its life into a list that outlives it. 0 is the constructor, and -1 the destructor.
struct Diary {
  explicit Diary(Ints& to, bool fails = false) : events(to) {
    if (fails) throw std::runtime_error{"no start"};
    events.push_back(0);
  }
  Diary(const Diary&) = delete;
  Diary& operator=(const Diary&) = delete;
  ~Diary() { events.push_back(-1); }

  void add(int event) const { events.push_back(event); }
  bool is_open() const { return events.size() > 100; }
  void count_down(int from) const {
    add(from);
    if (from > 1) this_call::self<Diary>().post(&Diary::count_down, from - 1);
  }

  Ints& events;
};

Step<void> never_done(Diary& /*diary*/, StepContext& /*step*/) { return more_after(1h); }

}  // namespace

TEST_CASE_METHOD(AnyScheduler, "an asynchronous constructor runs before any call, in any order") {
  Ints events;
  const int how = GENERATE(0, 1, 2);
  if (how == 1) scheduler.set_strategy(PriorityAndLIFO{});
  scheduler.suspend();
  ObjectOptions options;
  if (how == 2) options.strategy(PriorityAndLIFO{}).capacity(2);
  auto diary = make_active_async<Diary>(scheduler, options, std::ref(events));
  diary.post(with(Priority::high), &Diary::add, 2);
  diary.post(with(Priority::highest), &Diary::add, 1);
  CHECK(events.empty());
  diary = {};
  scheduler.resume();
  scheduler.wait_idle();
  CHECK(events == Ints{0, 1, 2, -1});
}

TEST_CASE("an asynchronous constructor runs on the worker, with its arguments kept as a call's") {
  struct Built {
    Built(std::string_view view, std::string text, std::unique_ptr<int> box)
        : all(std::string{view} + std::move(text) + std::to_string(*box)) {}
    std::string all;
    std::thread::id thread = std::this_thread::get_id();
  };
  struct Aggregate {
    int a;
    int b;
  };
  Scheduler scheduler;
  scheduler.suspend();
  std::string text = "ab";
  const auto built = make_active_async<Built>(scheduler, std::string_view{text}, text.c_str(),
                                              std::make_unique<int>(7));
  text = "xy";
  scheduler.resume();
  CHECK(built.call(&Built::all).get() == "abab7");
  CHECK(built.call([](Built& b) { return b.thread == std::this_thread::get_id(); }).get());
  CHECK(make_active_async<Aggregate>(scheduler, 1, 2).call(&Aggregate::b).get() == 2);
}

TEST_CASE_METHOD(AnyScheduler, "a constructor that throws fails all work, and is not destroyed") {
  Ints events;
  const Errors errors{scheduler};
  const auto diary = make_active_async<Diary>(scheduler, std::ref(events), true);
  const auto task = diary.start(never_done);
  for (const Future<void>& work :
       {diary.call(&Diary::add, 1), diary.call(with(when(&Diary::is_open)), &Diary::add, 1),
        diary.every(1ms, &Diary::add, 1), task.future(),
        ready_future().then(diary, [](Diary& d) { d.add(1); })}) {
    CHECK(text_of(ended(work).error()) == "no start");
  }
  diary.post(&Diary::add, 1);
  result(diary.shutdown());
  CHECK(events.empty());
  CHECK(errors.texts() == std::vector<std::string>{"no start"});
}

TEST_CASE_METHOD(AnyScheduler, "a constructor's failure that no call has shown is reported") {
  Ints events;
  const Errors errors{scheduler};
  make_active_async<Diary>(scheduler, std::ref(events), true);
  scheduler.wait_idle();
  CHECK(errors.texts() == std::vector<std::string>{"no start"});
}

TEST_CASE_METHOD(AnyScheduler, "an object that is cancelled before it is built never is") {
  Ints events;
  scheduler.suspend();
  const auto diary = make_active_async<Diary>(scheduler, std::ref(events));
  const auto call = diary.call(&Diary::add, 1);
  const auto gone = diary.shutdown(Shutdown::cancel);
  scheduler.resume();
  result(gone);
  CHECK(is_cancelled(call));
  scheduler.shutdown();
  CHECK(failed_with<Stopped>(
      make_active_async<Diary>(scheduler, std::ref(events)).call(&Diary::add, 1)));
  CHECK(events.empty());
}

TEST_CASE_METHOD(AnyScheduler, "self() works when no other proxy is left, and keeps the object") {
  Ints events;
  scheduler.suspend();
  make_active<Diary>(scheduler, events).post(&Diary::count_down, 3);
  auto kept = make_active<int>(scheduler, 7).call([](int&) { return this_call::self<int>(); });
  scheduler.resume();
  scheduler.wait_idle();
  CHECK(events == Ints{0, 3, 2, 1, -1});
  CHECK(result(kept.get().call([](int n) { return n; })) == 7);
}

TEST_CASE("self() works in a step and in a constructor, and says why not anywhere else") {
  struct Knows {
    Knows() : weak(this_call::self<Knows>().weak()) {}
    Knows(const Knows&) = delete;
    Knows& operator=(const Knows&) = delete;
    ~Knows() {
      if (at_the_end) *at_the_end = thrown_by(this_call::self<Knows>);
    }
    WeakProxy<Knows> weak;
    std::string* at_the_end = nullptr;
  };
  Scheduler scheduler;
  const auto knows = make_active_async<Knows>(scheduler);
  CHECK(*knows.call(&Knows::weak).get().lock() == knows);
  const auto step = [](Knows&, StepContext&) -> Step<Proxy<Knows>> {
    return done(this_call::self<Knows>());
  };
  CHECK(knows.start(step).future().get() == knows);

  const auto ask = [](auto&...) { this_call::self<int>(); };
  CHECK_THROWS_AS(ask(), std::logic_error);
  CHECK(contains(thrown_by([&] { knows.call(ask).get(); }), "Knows, not a int"));
  CHECK(contains(thrown_by([&] { make_pool<int>(scheduler, 1).call(ask).get(); }), "pool"));
  scheduler.suspend();
  const auto in_continuation = make_active<int>(scheduler).call([](int&) {}).then(ask);
  scheduler.resume();
  CHECK_THROWS_AS(in_continuation.get(), std::logic_error);
  std::string in_destructor;
  knows.post([&](Knows& k) { k.at_the_end = &in_destructor; });
  knows.shutdown().get();
  CHECK(contains(in_destructor, "no object's call"));
}

TEST_CASE_METHOD(AnyScheduler,
                 "object_name() names the running object, also in the error handler") {
  std::vector<std::string> heard;
  scheduler.on_error([&](const std::exception_ptr&) { heard.push_back(this_call::object_name()); });
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.name("ledger"));
  const auto name = [](Log&) { return this_call::object_name(); };
  CHECK(result(log.call(name)) == "ledger");
  CHECK(result(make_pool<Log>(scheduler, 2).call(name)) == "Log");
  CHECK(this_call::object_name().empty());
  log.post(&Log::fail);
  scheduler.wait_idle();
  log.post(with(timeout(0s), when(&Log::is_open)), &Log::add, 1);
  scheduler.shutdown();
  CHECK(heard == std::vector<std::string>{"ledger", "ledger"});
}

TEST_CASE_METHOD(AnyScheduler, "an object's drain runs what can run, and cancels the rest") {
  Ints events;
  scheduler.suspend();
  const auto diary = make_active<Diary>(scheduler, ObjectOptions{}.name("diary"), events);
  const auto other = make_active<Log>(scheduler);
  const auto task = diary.start(never_done);
  const std::vector cancelled{diary.call(with(after(1h)), &Diary::add, 9),
                              diary.call(with(when(&Diary::is_open)), &Diary::add, 9),
                              diary.every(1h, &Diary::add, 9), task.future()};
  diary.post(&Diary::count_down, 3);
  const auto from_other = other.call([diary](Log&) { return diary.post(&Diary::add, 9); });

  const auto gone = diary.shutdown();
  CHECK(!diary.post(&Diary::add, 9));
  CHECK(text_of(diary.call(&Diary::add, 9).error()) == "activo: 'diary' has been shut down");
  CHECK(failed_with<Stopped>(diary.post_when_room(&Diary::add, 9)));
  CHECK(!gone.cancel());
  scheduler.resume();
  result(gone);

  CHECK(events == Ints{0, 3, 2, 1, -1});
  for (const auto& future : cancelled) CHECK(is_cancelled(future));
  CHECK(!result(from_other));
  CHECK(diary.shutdown(Shutdown::cancel).ready());
  CHECK(failed_with<Stopped>(task.resume()));
  CHECK(failed_with<Stopped>(diary.start(never_done).future()));
  CHECK(failed_with<Stopped>(diary.every(1s, &Diary::add, 9)));
  CHECK(failed_with<Stopped>(ready_future().then(diary, [](Diary&) {})));
  CHECK(is_cancelled(ready_future().then(diary.weak(), [](Diary&) {})));
  diary.recheck();
  const SchedulerStats stats = (scheduler.wait_idle(), scheduler.stats());
  CHECK(stats.queued + stats.held + stats.sleeping == 0);
}

TEST_CASE("an object's cancelling shutdown tells the running call, and cuts a drain short") {
  Scheduler scheduler{GENERATE(1U, 2U)};
  Life life;
  const auto log = make_active<Log>(scheduler, life.token());
  const Gate gate;
  const auto running = log.call([gate](Log&) {
    const bool before = this_call::cancellation_requested();
    gate.pass();
    return !before && this_call::cancellation_requested() &&
           !this_call::self<Log>().post(&Log::add, 1);
  });
  gate.wait_entered();
  const auto waiting = log.call(&Log::add, 1);
  const auto gone = log.shutdown();
  log.shutdown(Shutdown::cancel);
  log.shutdown(Shutdown::finish);
  CHECK(!life.over());
  gate.open();
  gone.get();
  CHECK((running.get() && is_cancelled(waiting) && life.over()));
  CHECK(!make_active<int>(scheduler)
             .call([](int&) { return this_call::cancellation_requested(); })
             .get());
}

TEST_CASE("an object can shut itself down, but not wait for that") {
  Scheduler scheduler;
  Life life;
  const auto log = make_active<Log>(scheduler, life.token());
  CHECK_THROWS_AS(log.call([](Log&) { this_call::self<Log>().shutdown().get(); }).get(), Deadlock);
  log.shutdown().get();
  CHECK(life.over());
}

TEST_CASE_METHOD(AnyScheduler,
                 "a shutdown breaks a cycle of proxies, and works after the scheduler's") {
  struct Peer : Counted {
    Proxy<Peer> other;
  };
  {
    const auto first = make_active<Peer>(scheduler);
    const auto second = make_active<Peer>(scheduler);
    first.post([second](Peer& peer) { peer.other = second; });
    second.post([first](Peer& peer) { peer.other = first; });
    scheduler.wait_idle();
    if (GENERATE(false, true)) scheduler.shutdown();
    result(first.shutdown());
    CHECK(Counted::living == 1);
  }
  scheduler.wait_idle();
  CHECK(Counted::living == 0);
}

TEST_CASE_METHOD(AnyScheduler, "a pool's shutdown drains it, and destroys every instance") {
  const auto pool = make_pool<Counted>(scheduler, 3);
  std::atomic<int> ran{0};
  for (int i = 0; i < 100; ++i) pool.post(with(key(i % 2)), [&](Counted&) { ++ran; });
  const auto gone = pool.shutdown();
  CHECK(!pool.post([](Counted&) {}));
  result(gone);
  CHECK(ran == 100);
  CHECK(Counted::living == 0);
}

TEST_CASE("a post that races with its object's drain runs if it returned true") {
  Scheduler scheduler{GENERATE(1U, 3U)};
  for (int round = 0; round < 100; ++round) {
    const auto counter = make_active<int>(scheduler);
    std::atomic<int> accepted{0};
    int ran = 0;
    on_threads(3, [&](int thread) {
      for (int sent = 0; counter.post([&](int&) { ++ran; }); ++sent) {
        ++accepted;
        if (thread == 0 && sent == round) counter.shutdown();
        if (sent % 64 == 63) std::this_thread::yield();
      }
    });
    counter.shutdown().get();
    REQUIRE(ran == accepted);
  }
}

TEST_CASE_METHOD(AnyScheduler, "code that only borrows an object's turn cannot prolong its drain") {
  const auto log = make_active<Log>(scheduler);
  scheduler.suspend();
  const auto first = log.call(&Log::is_open);
  const auto guest = first.then([&](bool) { return log.post(&Log::add, 1); });
  const auto continued = first.then(log, &Log::set_open);
  log.shutdown();
  scheduler.resume();
  CHECK(!result(guest));
  CHECK(ended(continued).state() == FutureState::succeeded);
}

TEST_CASE("self() tells two local classes with one name apart") {
  Scheduler scheduler{simulated};
  std::function<void()> ask_for_first;
  {
    struct Local {};
    ask_for_first = [] { this_call::self<Local>(); };
    make_active<Local>(scheduler).call([&](Local&) { ask_for_first(); }).get();
  }
  struct Local {};
  const auto wrong = make_active<Local>(scheduler).call([&](Local&) { ask_for_first(); });
  CHECK_THROWS_AS(wrong.get(), std::logic_error);
}
