// A plugin for dlopen, with its own copy of activo.
#include "plugin.hpp"

#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include <activo/coroutine.hpp>

namespace {

int work_alone() {
  activo::Scheduler scheduler{2};
  const auto counter = activo::make_active<Counter>(scheduler);
  std::vector<activo::Future<int>> counts(10'000);
  for (auto& count : counts) count = counter.call([](Counter& self) { return ++self.count; });
  return counts.back().get() == 10'000 ? ACTIVO_VERSION_MINOR : -1;
}

activo::Future<bool> resumes_on_same_thread(Counter& /*counter*/, activo::Future<int> signal) {
  const std::thread::id worker = std::this_thread::get_id();
  co_await signal;
  co_return std::this_thread::get_id() == worker;
}

activo::Future<void> tell_home(activo::Future<int> signal,
                               const activo::Promise<std::string>& home) {
  co_await signal;
  home.set_value(activo::this_call::object_name());
}

activo::Future<std::string> tick_at_home(const activo::Proxy<Counter>& counter,
                                         const activo::Future<int>& signal) {
  const auto home = std::make_shared<activo::Promise<std::string>>();
  counter.every(std::chrono::hours{1}, [=](Counter&) { return tell_home(signal, *home); });
  return home->future();
}

}  // namespace

extern "C" __attribute__((visibility("default")))
const Plugin plugin{work_alone,
                    [] { return !activo::this_call::object_name().empty(); },
                    [](const activo::Future<int>& future) { return future.get(); },
                    [] { return activo::this_call::self<Counter>(); },
                    [](const activo::Proxy<Counter>& counter, const activo::Future<int>& signal) {
                      return counter.call(resumes_on_same_thread, signal);
                    },
                    tick_at_home};
