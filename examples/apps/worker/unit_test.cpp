// The worker's unit test. It needs no database and starts no thread, and its day takes no real
// time.
#include <cstdlib>
#include <iostream>
#include <vector>

#include "worker.hpp"

namespace {

void expect(bool holds, const char* what) {
  std::cout << (holds ? "ok: " : "FAILED: ") << what << std::endl;
  if (!holds) std::abort();
}

}  // namespace

int main() {
  namespace mq = activo::mq;
  using namespace std::chrono_literals;

  activo::Scheduler scheduler{activo::simulated};
  mq::MemoryBroker broker{scheduler};
  worker::Worker worker{scheduler, broker};
  const mq::Queue receipts = broker.open("receipts");
  const mq::Queue invoices = broker.open("invoices");

  receipts.send(std::vector(25, mq::Message{"customer@example.com"}));
  scheduler.advance(1500ms);
  expect(receipts.counts().ready == 5, "ten receipts go out in a second");

  receipts.send(mq::Message{"nobody", "bad"});
  scheduler.advance(1min);
  const mq::Entry bad = receipts.find("bad").value();
  expect(bad.state == mq::State::dead && bad.delivery_count == 3,
         "a bad address is tried three times");

  invoices.send(mq::Message{"order 17", "order-17"});
  scheduler.advance(23h);
  expect(invoices.find("order-17").value().result == "invoice for order 17", "a result is kept");
  scheduler.advance(2h);
  expect(!invoices.find("order-17"), "for a day");

  receipts.send(mq::Message{"customer@example.com", "late"});
  scheduler.wait_idle();
  expect(!worker.stop_within(100ms), "the deadline comes before the last receipt has gone out");
  expect(receipts.find("late").value().delivery_count == 0, "which goes back uncounted");
}
