// A static proxy and a static future outlive a static scheduler. The test is a clean exit.
#include <cstdlib>

#include <activo/activo.hpp>

namespace {

struct Counter {
  int next() { return ++count; }
  int count = 0;
};

struct Survivor {
  Survivor() = default;
  Survivor(const Survivor&) = delete;
  Survivor& operator=(const Survivor&) = delete;
  ~Survivor() {
    const bool drained = last.state() == activo::FutureState::succeeded;
    const bool refused = counter.call(&Counter::next).state() == activo::FutureState::failed;
    if (!drained || !refused) std::_Exit(EXIT_FAILURE);
  }

  activo::Proxy<Counter> counter;
  activo::Future<int> last;
};

Survivor survivor;
activo::Scheduler scheduler{2};

}  // namespace

int main() {
  survivor.counter = activo::make_active<Counter>(scheduler);
  scheduler.suspend();
  for (int i = 0; i < 1000; ++i) survivor.last = survivor.counter.call(&Counter::next);
}
