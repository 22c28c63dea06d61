// A program that loads plugins. It is linked twice: with activo's own link flags, and without.
#include <dlfcn.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>

#include "plugin.hpp"
#include "support/support.hpp"
#include "visitor.hpp"

namespace {

template <class Offer = Plugin>
class Loaded {
 public:
  explicit Loaded(const std::string& path) : library_(dlopen(path.c_str(), RTLD_NOW)) {
    REQUIRE(library_);
  }
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;
  ~Loaded() { dlclose(library_); }

  const Offer* operator->() const { return static_cast<Offer*>(dlsym(library_, "plugin")); }

 private:
  void* library_;
};

bool is_visitor_gone() { return dlopen(VISITOR, RTLD_NOW | RTLD_NOLOAD) == nullptr; }

long heap_in_use() {
  const auto info = mallinfo2();
  return static_cast<long>(info.uordblks + info.hblkhd);
}

}  // namespace

TEST_CASE("a plugin's wait is woken by its host") {
  const Loaded plugin{SAME_RELEASE};
  Scheduler scheduler;
  CHECK(plugin->get(scheduler.timer(20ms).then([] { return 7; })) == 7);
  const Promise<int> promise;
  scheduler.timer(20ms).then([&] { promise.set_value(8); });
  CHECK(plugin->get(promise.future()) == 8);
}

TEST_CASE("a plugin's wait drives its host's simulation, and finds a deadlock") {
  const Loaded plugin{SAME_RELEASE};
  Scheduler simulation{simulated};
  CHECK(plugin->get(simulation.timer(1h).then([] { return 7; })) == 7);
  Scheduler scheduler;
  const auto counter = make_active<Counter>(scheduler);
  const auto stuck = counter.call([&](Counter&) { plugin->get(counter.call(&Counter::count)); });
  CHECK_THROWS_AS(stuck.get(), Deadlock);
}

TEST_CASE("a plugin's coroutine resumes on its host's object") {
  const Loaded plugin{SAME_RELEASE};
  Scheduler scheduler;
  const Promise<int> signal;
  const auto is_at_home = plugin->await_at_home(make_active<Counter>(scheduler), signal.future());
  scheduler.wait_idle();
  signal.set_value(0);
  CHECK(is_at_home.get());
}

TEST_CASE("a plugin that has been unloaded leaves no code and no memory behind") {
  const auto path =
      std::filesystem::current_path() / ("plugin-" + std::to_string(getpid()) + ".so");
  long before = 0;
  for (int round = 0; round < 12; ++round) {
    if (round == 2) before = heap_in_use();
    const bool is_same = round % 2 == 0;
    std::filesystem::copy_file(is_same ? SAME_RELEASE : OTHER_RELEASE, path);
    const int release = Loaded { path } -> work_alone();
    std::filesystem::remove(path);
    REQUIRE(release == (is_same ? ACTIVO_VERSION_MINOR : 999));
  }
  CHECK(heap_in_use() - before < 256L * 1024);
}

TEST_CASE("this_call works in a plugin of the same release, and no other shares it", "[exports]") {
  const Loaded same{SAME_RELEASE};
  const Loaded other{OTHER_RELEASE};
  Scheduler scheduler;
  const auto counter = make_active<Counter>(scheduler);
  CHECK(counter.call([&](Counter&) { return same->self(); }).get() == counter);
  CHECK(!counter.call([&](Counter&) { return other->is_in_a_call(); }).get());
  CHECK(counter.call([&](Counter&) { return other->work_alone(); }).get() == 999);
}

TEST_CASE("a thread can wait after a plugin that ran on it has been unloaded") {
  const bool simulates = GENERATE(false, true);
  Scheduler scheduler{1};
  Scheduler timers{1};
  const auto worker = make_active<Counter>(scheduler);
  {
    const Loaded<Visitor> plugin{VISITOR};
    const auto visit = simulates ? plugin->simulate : plugin->run_continuation;
    CHECK(visit() == 7);
    CHECK(worker.call([&](Counter&) { return visit(); }).get() == 7);
  }
  REQUIRE(is_visitor_gone());
  const auto wait = [&] { return timers.timer(20ms).then([] { return 7; }).get(); };
  CHECK(wait() == 7);
  CHECK(worker.call([&](Counter&) { return wait(); }).get() == 7);
}

TEST_CASE("a scheduler outlives a plugin that has listed its objects") {
  Scheduler scheduler{manual};
  make_active<Counter>(scheduler).post([](Counter&) {});
  CHECK(Loaded<Visitor> { VISITOR } -> count_objects(scheduler) == 1);
  REQUIRE(is_visitor_gone());
  CHECK(scheduler.objects().size() == 1);
}

TEST_CASE("a plugin's processor runs in its host's simulation") {
  const Loaded<Visitor> plugin{VISITOR};
  Scheduler simulation{simulated};
  const Errors errors{simulation};
  CHECK(plugin->process(simulation) == 3);
  CHECK(errors.texts().empty());
}

TEST_CASE("a plugin's processor does not wait for its host's object that stops it") {
  const Loaded<Visitor> plugin{VISITOR};
  Scheduler scheduler{2};
  CHECK(plugin->stop_in_call(scheduler, make_active<Counter>(scheduler)) == 0);
}

TEST_CASE("a plugin's periodic coroutine resumes on its host's object") {
  const Loaded plugin{SAME_RELEASE};
  Scheduler simulation{simulated};
  const auto counter = make_active<Counter>(simulation, ObjectOptions{}.name("home"));
  const Promise<int> signal;
  const Future<std::string> home = plugin->tick_at_home(counter, signal.future());
  simulation.advance(90min);
  signal.set_value(0);
  CHECK(home.get() == "home");
}
