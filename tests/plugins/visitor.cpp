#include "visitor.hpp"

#include <chrono>
#include <memory>
#include <vector>

#include <activo/coroutine.hpp>
#include <activo/mq/mq.hpp>

namespace {

namespace mq = activo::mq;
using std::chrono::hours;

int run_continuation() {
  const activo::Promise<int> promise;
  const activo::Future<int> next = promise.future().then([](int number) { return number + 1; });
  promise.set_value(6);
  return next.get();
}

int simulate() {
  activo::Scheduler simulation{activo::simulated};
  return simulation.timer(hours{1}).then([] { return 7; }).get();
}

std::size_t count_objects(const activo::Scheduler& scheduler) { return scheduler.objects().size(); }

std::size_t process(activo::Scheduler& simulation) {
  mq::QueueOptions keeping;
  keeping.keep_completed = hours{24};
  const mq::Queue queue = mq::MemoryBroker{simulation}.open("q", keeping);
  queue.send(std::vector<mq::Message>(3));
  const mq::Processor processor{simulation, queue,
                                [&](mq::Delivery&) { return simulation.timer(hours{1}); }};
  simulation.advance(hours{3});
  return queue.counts().completed;
}

activo::Future<void> tell_home(activo::Future<int> signal,
                               const activo::Promise<std::string>& home) {
  co_await signal;
  home.set_value(activo::this_call::object_name());
}

activo::Future<std::string> tick(const activo::Proxy<Counter>& counter,
                                 const activo::Future<int>& signal) {
  const auto home = std::make_shared<activo::Promise<std::string>>();
  counter.every(hours{1}, [=](Counter&) { return tell_home(signal, *home); });
  return home->future();
}

}  // namespace

extern "C" __attribute__((visibility("default")))
const Visitor plugin{run_continuation, simulate, count_objects, process, tick};
