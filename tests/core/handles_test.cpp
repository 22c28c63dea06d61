// Weak proxies, proxies to a base class, and handles as values.
#include <unordered_set>

#include "support/any_scheduler.hpp"

namespace handles {

struct Root {
  bool is_ready() const { return root > 0; }
  int root = 1;
};
struct Left : virtual Root {
  int left = 2;
};
struct Right : virtual Root {
  virtual int kind() const = 0;
  int right = 3;

 protected:
  ~Right() = default;
};
struct Plain {
  int plain = 4;
};
struct alignas(64) Whole final : Left, Plain, Right, Counted {
  int kind() const override { return 5; }
};
struct Longer : Log {
  int more = 0;
};

struct NamedWeak : WeakProxy<Log> {
  ACTIVO_METHOD(all)
};

}  // namespace handles

TEST_CASE_METHOD(AnyScheduler, "a proxy converts to any base, also before its object is built") {
  using namespace handles;
  scheduler.suspend();
  const Proxy<Whole> whole =
      GENERATE(false, true) ? make_active_async<Whole>(scheduler) : make_active<Whole>(scheduler);
  const Proxy<Left> left = whole;
  const Proxy<Right> right = whole;
  const Proxy<Plain> plain = whole;
  const std::vector<Proxy<Root>> roots{whole, left, right, *WeakProxy<Root>{right.weak()}.lock()};
  scheduler.resume();
  CHECK(result(left.call(&Left::left)) == 2);
  CHECK(result(right.call(&Right::right)) == 3);
  CHECK(result(plain.call(&Plain::plain)) == 4);
  CHECK(result(right.call(&Right::kind)) == 5);
  for (const Proxy<Root>& root : roots) {
    CHECK(root == whole);
    root.post([](Root& r) { ++r.root; });
  }
  CHECK(result(whole.call(&Root::root)) == 5);
  result(plain.shutdown());
  CHECK(Counted::living == 0);
  CHECK(!Proxy<Root>{left}.post(&Root::is_ready));
}

TEST_CASE_METHOD(AnyScheduler, "all kinds of work reach the base of a converted proxy") {
  using namespace handles;
  const Proxy<Root> root =
      Proxy<Right>{make_active_async<Whole>(scheduler, ObjectOptions{}.capacity(4))};
  const auto step = [](Root& r, StepContext&) -> Step<int> { return done(++r.root); };
  CHECK(result(root.start(with(when(&Root::is_ready)), step).future()) == 2);
  CHECK(result(root.call(with(when(&Root::is_ready)), &Root::root)) == 2);
  CHECK(result(ready_future().then(root, &Root::root)) == 2);
  CHECK(result(ready_future().then(root.weak(), &Root::root)) == 2);
  const auto tick = [](Root& r) { throw Error{std::to_string(r.root)}; };
  CHECK(text_of(ended(root.every(1ms, tick)).error()) == "2");

  const Proxy<Log> first_base = make_active<Longer>(scheduler);
  first_base.post(&Log::add, 1);
  CHECK(items_of(first_base) == Ints{1});
  CHECK(!Proxy<Root>{Proxy<Whole>{}});
  CHECK(!WeakProxy<Root>{WeakProxy<Whole>{}}.lock());
  static_assert(!std::is_convertible_v<Proxy<Root>, Proxy<Whole>>);
  static_assert(!std::is_convertible_v<Proxy<Log>, Proxy<Root>>);
}

TEST_CASE_METHOD(AnyScheduler, "a weak proxy calls and posts until its object is gone") {
  auto log = make_active<Log>(scheduler);
  const handles::NamedWeak weak{log.weak()};
  CHECK(weak.post(with(Priority::high), &Log::add, 1));
  CHECK(result(weak.call(&Log::all)) == Ints{1});
  CHECK(result(weak.all()) == Ints{1});
  log = {};
  CHECK(!weak.post(&Log::add, 2));
  CHECK(failed_with<Stopped>(weak.all()));
  CHECK(failed_with<Stopped>(WeakProxy<Log>{}.call(&Log::add, 1)));
}

TEST_CASE_METHOD(AnyScheduler, "a continuation on a weak proxy does not keep its object alive") {
  Life life;
  auto log = make_active<Log>(scheduler, life.token());
  const Promise<int> early;
  const Promise<int> late;
  const auto in_time = early.future().then(log.weak(), &Log::add);
  const auto too_late = late.future().then(log.weak(), &Log::add);
  const auto never_had_one = late.future().then(WeakProxy<Log>{}, &Log::add);
  early.set_value(1);
  CHECK(items_of(log) == Ints{1});
  log = {};
  scheduler.wait_idle();
  CHECK(life.over());
  CHECK(too_late.set_priority(Priority::high));
  CHECK(!never_had_one.wait_for(0s));
  late.set_value(2);
  CHECK(in_time.state() == FutureState::succeeded);
  CHECK((is_cancelled(too_late) && is_cancelled(never_had_one)));
}

TEST_CASE("handles tell whether they are empty, and proxies compare and hash by their object") {
  Scheduler scheduler;
  auto log = make_active<Log>(scheduler);
  const auto other = make_active<Log>(scheduler);
  const auto task = log.start([](Log&, StepContext&) -> Step<void> { return done(); });
  CHECK((log && task && task.future() && make_pool<Log>(scheduler, 1)));
  CHECK(!(Proxy<Log>{} || Task<void>{} || Future<void>{} || Pool<Log>{}));
  static_assert(!std::is_convertible_v<Future<int>, bool>);
  CHECK((log == *log.weak().lock() && log != other && log != Proxy<Log>{}));
  CHECK(Proxy<Log>{} == Proxy<Log>{});
  CHECK(std::unordered_set<Proxy<Log>>{log, other, log, {}}.size() == 3);
  const Proxy<Log> moved = std::move(log);
  CHECK((moved && !log));  // NOLINT(bugprone-use-after-move)
}

TEST_CASE("a continuation on a weak proxy whose object is long gone leaves no trace") {
  Scheduler scheduler{simulated};
  {
    const auto weak = make_active<Log>(scheduler).weak();
    scheduler.wait_idle();
    CHECK(is_cancelled(ready_future(1).then(weak, &Log::add)));
  }
  CHECK(scheduler.stats().held == 0);
}

TEST_CASE("one guard is asked apart for each copy of a base that an object has twice") {
  struct First : Log {};
  struct Second : Log {};
  struct Both : First, Second {};
  Scheduler scheduler{simulated};
  const auto both = make_active<Both>(scheduler);
  const Proxy<Log> first = Proxy<First>{both};
  const Proxy<Log> second = Proxy<Second>{both};
  second.post(&Log::set_open, true);
  const auto held = first.call(with(when(&Log::is_open)), &Log::add, 1);
  const auto open = second.call(with(when(&Log::is_open)), &Log::add, 2);
  scheduler.wait_idle();
  CHECK((!held.ready() && open.ready()));
}
