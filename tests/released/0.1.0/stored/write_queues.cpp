// Fills queues with messages in every state. make.sh builds it against the released headers.
//
//   write_queues sqlite FILE | postgres ADDRESS | partitions FILE... | close FILE
#include <cstdlib>
#include <exception>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include <activo/mq/mq.hpp>
#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>

#include "contents.hpp"

namespace released {
namespace {

using namespace std::chrono_literals;
namespace mq = activo::mq;

mq::Delivery send_and_take(const mq::Queue& queue, const std::vector<mq::Message>& messages) {
  queue.send(messages);
  return queue.receive(60s).value();
}

// Only a processor stores the text of an error.
void send_and_fail(const mq::Queue& queue, const mq::Message& message, int times) {
  queue.send(message);
  const activo::Promise<mq::Processor*> running;
  const activo::Promise<void> finished;
  const auto handler = [&](mq::Delivery& delivery) {
    const std::string count = std::to_string(delivery.delivery_count());
    delivery.save_checkpoint(with_odd_bytes("checkpoint " + count));
    if (delivery.delivery_count() == times) {
      running.future().get()->pause();
      finished.set_value();
    }
    throw activo::Error{"error \xff " + count};
  };
  mq::Processor processor{queue, handler, {1, true, [](const std::exception_ptr&) {}, 0, 1s, 1ms}};
  running.set_value(&processor);
  finished.future().wait();
}

// It ends as a worker that dies, so its locks and sessions stay taken.
[[noreturn]] void fill_and_die(mq::Broker& broker) {
  const Samples samples;
  const mq::Queue lasting = broker.open("lasting", lasting_options());
  send_and_take(lasting, {samples.rejected}).dead_letter(with_odd_bytes("reason"));
  send_and_fail(lasting, samples.exhausted, 3);
  lasting.send(samples.expired);
  while (lasting.counts().dead < 3) std::this_thread::yield();

  const mq::Delivery locked = send_and_take(lasting, {samples.locked, samples.behind_locked});
  send_and_take(lasting, {samples.postponed}).abandon(one_century);
  const mq::Queue keeper = broker.open("lasting");
  send_and_take(keeper, {samples.completed, samples.kept}).complete();
  send_and_fail(broker.open("lasting"), samples.failed_once, 1);
  lasting.send({samples.plain, samples.was_delayed, samples.first, samples.second, samples.third,
                samples.scheduled, samples.overdue, samples.overdue_behind});

  const mq::Queue lapsed = broker.open("lapsed", lapsed_options());
  mq::Delivery lock = send_and_take(lapsed, {samples.lock_lapsed});
  lock.save_checkpoint(with_odd_bytes("before the lapse"));
  send_and_take(lapsed, {samples.last_lock_lapsed}).abandon();
  const mq::Delivery last_lock = lapsed.receive(60s).value();
  send_and_take(lapsed, {samples.completed, samples.kept}).complete();
  std::_Exit(EXIT_SUCCESS);
}

void fill_partitions(const std::vector<std::string>& files) {
  std::vector<std::shared_ptr<mq::Broker>> brokers;
  brokers.reserve(files.size());
  for (const std::string& file : files) brokers.push_back(std::make_shared<mq::SqliteBroker>(file));
  mq::PartitionedBroker{brokers}.open("spread", spread_options()).send(spread_messages());
}

}  // namespace
}  // namespace released

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string mode = argv[1];
  if (mode == "partitions") {
    released::fill_partitions({argv + 2, argv + argc});
  } else if (mode == "postgres") {
    activo::mq::PostgresBroker broker{argv[2]};
    released::fill_and_die(broker);
  } else {
    // The last to close a file moves its write-ahead log into it.
    activo::mq::SqliteBroker broker{argv[2]};
    if (mode == "sqlite") released::fill_and_die(broker);
  }
}
