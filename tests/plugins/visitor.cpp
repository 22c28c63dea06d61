#include "visitor.hpp"

#include <chrono>
#include <vector>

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

std::size_t stop_in_call(activo::Scheduler& scheduler, const activo::Proxy<Counter>& counter) {
  const mq::Queue queue = mq::MemoryBroker{}.open("q");
  const activo::Promise<void> started;
  const activo::Promise<void> released;
  const activo::Promise<void> stopped;
  mq::Processor processor{scheduler, queue, [&](mq::Delivery&) {
                            started.set_value();
                            return released.future().then(counter, [](Counter&) {});
                          }};
  queue.send(mq::Message{});
  started.future().wait();
  counter.post([&](Counter&) { released.set_value(), processor.stop(), stopped.set_value(); });
  stopped.future().wait();
  processor.stop();
  return queue.counts().ready + queue.counts().locked;
}

}  // namespace

extern "C" __attribute__((visibility("default")))
const Visitor plugin{run_continuation, simulate, count_objects, process, stop_in_call};
