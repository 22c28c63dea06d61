// How objects are built, named, referred to and shut down.
#pragma once

#include <memory>
#include <stdexcept>
#include <string_view>
#include <unordered_set>

#include "shortcuts.hpp"

namespace released::v0_2 {

// It writes '+' when it is built and '-' when it is destroyed, and throws if it has no name.
struct Witness : Log {
  Witness(std::string* to, std::string_view name) : Log{std::string{name}}, events(to) {
    if (name.empty()) throw Mishap{};
    *events += '+';
  }
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness() { *events += '-'; }

  std::string* events;
};

inline void check_building() {
  std::string events;
  Simulation run;
  std::string name = "kept";
  const Proxy<Witness> built =
      activo::make_active_async<Witness>(run.scheduler, &events, std::string_view{name});
  name = "lost";
  const auto first = built.call(with(Priority::highest), &Log::read);
  EXPECT(events.empty());
  EXPECT(first.get() == "kept" && events == "+");

  const auto broken = activo::make_active_async<Witness>(run.scheduler, &events, "");
  EXPECT_THROWS(Mishap, broken.call(&Log::read).get());
  EXPECT_THROWS(Mishap, broken.start(ThreeSteps{}).future().get());
  EXPECT_THROWS(Mishap, broken.every(1s, &Log::open).get());
  broken.shutdown().wait();
  EXPECT(events == "+" && run.errors.empty());

  activo::make_active_async<Witness>(run.scheduler, &events, "");
  run.settle();
  EXPECT(run.errors.size() == 1 && is<Mishap>(run.errors[0]));
}

inline void check_self() {
  using activo::this_call::object_name, activo::this_call::self;
  struct Starter : Log {
    explicit Starter(std::unique_ptr<char> letter) : Log{object_name()} {
      self<Starter>().post(&Log::add, *letter);
    }
  };
  std::string failed;
  Simulation run;
  const auto starter = activo::make_active_async<Starter>(
      run.scheduler, ObjectOptions{}.name("starter"), std::make_unique<char>('!'));
  EXPECT(text_of(starter) == "starter!");
  EXPECT_THROWS(std::logic_error, starter.call([](Starter&) { self<Witness>(); }).get());
  EXPECT_THROWS(std::logic_error, self<Log>());
  static_assert(std::is_same_v<decltype(object_name()), std::string>);
  EXPECT(object_name().empty());

  const Future<Proxy<Log>> revived = run.make_log().call([](Log&) { return self<Log>(); });
  EXPECT(text_of(revived.get()).empty());

  run.scheduler.on_error([&](const std::exception_ptr&) { failed = object_name(); });
  starter.post(&Log::fail);
  run.settle();
  EXPECT(failed == "starter");
}

inline void check_shutting_down_an_object(Shutdown how, const std::string& wanted) {
  std::string events;
  Simulation run;
  const auto object = activo::make_active<Witness>(run.scheduler, &events, "name");
  object.post([](Witness& witness) { *witness.events += 'c'; });
  const auto task = object.start(with(activo::after(1s)), ThreeSteps{});
  const Future<void> ticking = object.every(1h, &Log::open);

  const Future<void> gone = object.shutdown(how);
  EXPECT(!gone.cancel() && !object.post(&Log::open));
  EXPECT_THROWS(activo::Stopped, object.call(&Log::read).get());
  gone.get();
  EXPECT(events == wanted && is_cancelled(ticking) && has_succeeded(object.shutdown()));
  EXPECT(how == Shutdown::finish ? has_succeeded(task.future()) : is_cancelled(task.future()));
  EXPECT(text_of(run.make_log()).empty());
}

inline void check_finishing() {
  std::string events;
  Simulation run;
  const auto pool = activo::make_pool<Witness>(run.scheduler, 2, &events, "name");
  const Future<std::string> accepted = pool.call(&Log::read);
  const Future<void> gone = pool.shutdown();
  gone.get();
  EXPECT(events == "++--" && accepted.get() == "name");
  EXPECT(has_succeeded(pool.shutdown(Shutdown::cancel)) && !pool.post(&Log::open));

  const Proxy<Log> log = run.make_log();
  const auto running = log.start(ThreeSteps{});
  const auto held = log.start(with(activo::when(&Log::is_open)), ThreeSteps{});
  const auto paused = log.start(with(activo::suspended), ThreeSteps{});
  run.scheduler.shutdown(Shutdown::finish);
  EXPECT(has_succeeded(running.future()));
  EXPECT(is_cancelled(held.future()) && is_cancelled(paused.future()));
}

struct WeakLog : activo::WeakProxy<Log> {
  ACTIVO_METHOD(read)
};

inline void check_weak_proxies() {
  Simulation run;
  Proxy<Log> log = run.make_log();
  const WeakLog weak{log.weak()};
  EXPECT(weak.post(&Log::add, 'b'));
  const Future<void> urgent = weak.call(with(Priority::high), &Log::add, 'a');
  EXPECT(weak.read().get() == "ab" && has_succeeded(urgent));

  log = {};
  EXPECT(!weak.post(&Log::open));
  EXPECT_THROWS(activo::Stopped, weak.call(&Log::read).get());
}

template <class Handle>
void check_emptiness(const Handle& full) {
  static_assert(!std::is_convertible_v<Handle, bool>);
  EXPECT(full);
  EXPECT(!Handle{});
}

inline void check_handles() {
  struct Front {
    long before = 0;
  };
  struct Derived : Front, virtual Log {};
  static_assert(!std::is_convertible_v<Proxy<Log>, Proxy<Derived>>);
  Simulation run;
  const auto derived = activo::make_active<Derived>(run.scheduler);
  const Proxy<Log> base = derived;
  const activo::WeakProxy<Log> weak = derived.weak();
  base.post(&Log::add, 'a');
  weak.post(&Log::add, 'b');
  EXPECT(derived.call(&Log::read).get() == "ab");

  const Proxy<Log> other = run.make_log();
  EXPECT(base == derived && base != other && Proxy<Log>{} == Proxy<Log>{});
  EXPECT(std::unordered_set<Proxy<Log>>{base, derived, other}.size() == 2);

  check_emptiness(base);
  check_emptiness(base.call(&Log::open));
  check_emptiness(base.start(ThreeSteps{}));
  check_emptiness(activo::make_pool<Log>(run.scheduler, 1));
}

inline void check_lifetimes() {
  check_building();
  check_self();
  check_shutting_down_an_object(Shutdown::drain, "+c-");
  check_shutting_down_an_object(Shutdown::finish, "+c-");
  check_shutting_down_an_object(Shutdown::cancel, "+-");
  check_finishing();
  check_weak_proxies();
  check_handles();
}

}  // namespace released::v0_2
