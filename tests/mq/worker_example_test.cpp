// examples/apps/worker, as a process on a real server.
#include "postgres_fixture.hpp"

TEST_CASE_METHOD(PostgresFixture,
                 "postgres: the example worker does both kinds of job, and stops at SIGTERM") {
  Process worker{{ACTIVO_WORKER_EXAMPLE, server.address()}};
  REQUIRE(eventually([&] { return broker.queues().size() == 2; }));
  const mq::Queue receipts = broker.open("receipts");
  const mq::Queue invoices = broker.open("invoices");
  receipts.send(std::vector(1000, mq::Message{"customer@example.com"}));
  invoices.send(mq::Message{"order 17", "order-17"});
  CHECK(eventually(
      [&] { return invoices.find("order-17").value().result == "invoice for order 17"; }));
  // A lock alone does not show that work is done: a job whose handler has not started goes back.
  CHECK(eventually([&] {
    const mq::Counts now = receipts.counts();
    return now.locked > 0 && now.ready + now.locked < 1000;
  }));
  const Outcome outcome = worker.kill(SIGTERM);
  CHECK((outcome.code == 0 && outcome.out == "all jobs have finished\n"));
  const mq::Counts left = receipts.counts();
  CAPTURE(left.ready, left.locked, left.scheduled, left.dead);
  CHECK((left.ready > 0 && left.ready < 1000 && left.locked + left.scheduled + left.dead == 0));
  CHECK(receipts.peek(mq::State::ready, 1).at(0).delivery_count == 0);
}
