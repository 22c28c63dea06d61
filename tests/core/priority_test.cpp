// Priorities that change, and priorities that are handed on.
#include "support/any_scheduler.hpp"

namespace {

// Notes the priority of each message as it starts.
struct PriorityNotes {
  std::int64_t rank(const MessageInfo& /*info*/) const { return 0; }
  void started(const MessageInfo& info, std::int64_t /*rank*/) const {
    notes->push_back(static_cast<int>(info.priority));
  }
  Ints* notes;
};

struct AddingProxy : Proxy<Log> {
  ACTIVO_METHOD(add)
};

}  // namespace

TEST_CASE_METHOD(AnyScheduler, "a waiting call takes a new priority, and keeps its age") {
  const auto log = make_active<Log>(scheduler);
  scheduler.suspend();
  log.post(with(Priority::high), &Log::add, 1);
  const auto lowered = log.call(&Log::add, 5);
  log.post(&Log::add, 4);
  const auto raised = log.call(with(tag(1)), &Log::add, 2);
  log.post(with(Priority::high), &Log::add, 3);
  CHECK(!lowered.set_priority(Priority::normal));
  for (int i = 0; i < 200; ++i)
    REQUIRE((lowered.set_priority(Priority{i + 1}) && raised.set_priority(Priority{-i - 1})));
  CHECK((lowered.set_priority(Priority::low) && raised.set_priority(Priority::high)));
  CHECK(!raised.set_priority(Priority::high));
  CHECK(scheduler.stats().queued < 200);
  scheduler.resume();
  CHECK(items_of(log) == Ints{1, 2, 3, 4, 5});
  CHECK((!lowered.set_priority(Priority::high) && !raised.set_priority(Priority::low)));
  scheduler.wait_idle();
  const SchedulerStats stats = scheduler.stats();
  CHECK((stats.accepted == 6 && stats.ran == 6 && stats.queued == 0));
}

TEST_CASE("a call that has started, or has been cancelled, takes no new priority") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  const Gate gate;
  const auto running = log.call([gate](Log&) { gate.pass(); });
  gate.wait_entered();
  const auto unwanted = log.call(&Log::add, 1);
  CHECK((unwanted.set_priority(Priority::high) && unwanted.cancel()));
  CHECK((!running.set_priority(Priority::high) && !unwanted.set_priority(Priority::low)));
  CHECK(!Promise<int>{}.future().set_priority(Priority::high));
  gate.open();
  CHECK(log.call(&Log::all).get().empty());
}

TEST_CASE("a new priority reaches delayed calls and ticks, and passes up a chain") {
  Scheduler scheduler{simulated};
  Ints notes;
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.strategy(PriorityNotes{&notes}));
  const auto later = with(after(1s));
  SECTION("to each call in it") {
    CHECK(log.call(later, &Log::is_open)
              .then([](bool) { return 1; })
              .within(scheduler, 1h)
              .then(log, &Log::add)
              .set_priority(Priority{7}));
    scheduler.advance(1s);
    CHECK(notes == Ints{7, 7});
  }
  SECTION("into a returned future, and to all inputs") {
    const auto outer = log.call([&](Log&) {
      return when_all(log.call(later, &Log::add, 1), log.call(later, &Log::add, 1));
    });
    scheduler.wait_idle();
    CHECK(outer.set_priority(Priority{7}));
    outer.get();
    CHECK(notes == Ints{0, 7, 7});
  }
  SECTION("but a lower one not to a call that something else continues from") {
    const auto shared = log.call(later, &Log::add, 1);
    const auto other = shared.then([] {});
    CHECK(!shared.then([] {}).set_priority(Priority{-7}));
    other.get();
    CHECK(notes == Ints{0});
  }
  SECTION("to all later ticks") {
    const auto ticking = log.every(1s, &Log::add, 1);
    scheduler.advance(1s);
    CHECK(ticking.set_priority(Priority{7}));
    scheduler.advance(2s);
    CHECK(notes == Ints{0, 7, 7});
  }
  scheduler.shutdown();
}

TEST_CASE_METHOD(AnyScheduler,
                 "a task takes a new priority for its waiting step and all later ones") {
  const auto log = make_active<Log>(scheduler);
  scheduler.suspend();
  for (int i = 0; i < 2; ++i) log.post(&Log::add, 0);
  Task<void> task;
  Ints seen;
  task = log.start(with(Priority::low), [&](Log& self, StepContext& step) -> Step<void> {
    self.add(1);
    seen.push_back(static_cast<int>(step.priority()));
    if (self.items.size() == 2) task.future().set_priority(Priority::low);
    if (self.items.size() < 5) return more();
    return done();
  });
  CHECK((task.set_priority(Priority::highest) && task.set_priority(Priority::high)));
  CHECK(!task.set_priority(Priority::high));
  scheduler.resume();
  CHECK(items_of(log) == Ints{1, 1, 0, 0, 1});
  CHECK(seen == Ints{100, 100, -100});
  CHECK(!task.set_priority(Priority::high));
  const auto asks = [](Log&, StepContext& step) -> Step<Priority> { return done(step.priority()); };
  CHECK(result(log.start(with(Priority::lowest), asks).future()) == Priority::lowest);
}

TEST_CASE("a stale step keeps its task's memory, when the task has long ended") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  log.start(with(Priority::low),
            [held = Counted{}](Log&, StepContext&) -> Step<void> { return done(); })
      .set_priority(Priority::high);
  scheduler.wait_idle();
  CHECK((Counted::living == 0 && scheduler.stats().ran == 1));
}

TEST_CASE_METHOD(AnyScheduler,
                 "an object hands on its running call's priority, only if it is asked to") {
  Ints notes;
  const bool inherits = GENERATE(true, false);
  const bool is_pool = GENERATE(false, true);
  ObjectOptions options;
  if (inherits) options.inherit_priority();
  Scheduler elsewhere{manual, PriorityNotes{&notes}};
  const AddingProxy log{make_active<Log>(elsewhere)};
  const Promise<int> later;
  const auto set_going = [&](int&) {
    log.post(&Log::add, 1);
    log.add(1);
    log.call(with(tag(1)), &Log::add, 1);
    log.post_when_room(&Log::add, 1);
    later.future().then(log, &Log::add);
    log.start([](Log&, StepContext&) -> Step<void> { return done(); });
    log.post(with(Priority::normal), &Log::add, 1);
  };
  const auto guest = [&] { log.post(&Log::add, 1); };
  scheduler.suspend();
  const auto call = is_pool
                        ? make_pool<int>(scheduler, 2, options).call(with(Priority{7}), set_going)
                        : make_active<int>(scheduler, options).call(with(Priority{7}), set_going);
  const auto continued = call.then(guest);
  scheduler.resume();
  result(continued);
  later.set_value(1);
  elsewhere.shutdown(Shutdown::finish);
  CHECK(notes == (inherits ? Ints{7, 7, 7, 7, 7, 7, 0, 0} : Ints(8, 0)));
}

TEST_CASE("a plain post within one worker inherits too") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  make_active<int>(scheduler, ObjectOptions{}.inherit_priority())
      .post(with(Priority::high), [&](int&) {
        log.post(with(Priority::normal), &Log::add, 2);
        log.post(&Log::add, 1);
      });
  scheduler.wait_idle();
  CHECK(log.call(&Log::all).get() == Ints{1, 2});
}

TEST_CASE("a sweep of stale messages strands no call that was set aside behind one") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  const auto other = make_active<Log>(scheduler);
  const bool first_only = GENERATE(false, true);
  Future<void> raised;
  log.post([&](Log&) {
    scheduler.run_for(1h, nested);  // The two calls below are set aside.
    raised.set_priority(Priority::highest);
    other.post(with(Priority::high), [&](Log&) {
      if (first_only) return static_cast<void>(other.post(with(replace(1)), &Log::add, 1));
      for (int i = 0; i < 200; ++i) other.call(with(tag(1)), &Log::add, i).cancel();
    });
  });
  raised = log.call(&Log::add, 1);
  const auto behind = log.call(&Log::add, 2);
  scheduler.wait_idle();
  CHECK((raised.ready() && behind.ready()));
}

TEST_CASE("a higher priority passes up through a shared future, and a lower one does not") {
  Scheduler scheduler{simulated};
  const auto log = make_active<Log>(scheduler);
  for (int i = 0; i < 300; ++i) log.post(&Log::add, 0);
  const auto step = [](Log& self, StepContext&) -> Step<void> { return self.add(1), done(); };
  const Future<void> shared = GENERATE(false, true)
                                  ? log.start(with(Priority::low), step).future()
                                  : log.call(with(Priority::low), &Log::add, 1).then([] {});
  const auto urgent = shared.then([] {});
  const auto idle = shared.then([] {});
  CHECK(urgent.set_priority(Priority::highest));
  CHECK(!idle.set_priority(Priority::lowest));
  CHECK(idle.cancel());
  scheduler.wait_idle();
  CHECK(log.call(&Log::all).get().front() == 1);
}
