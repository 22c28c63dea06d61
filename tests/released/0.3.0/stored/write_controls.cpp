// Adds the queues that use what 0.3.0 added. make.sh builds it against the released headers.
//
//   write_controls sqlite FILE | postgres ADDRESS
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include <activo/mq/mq.hpp>
#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>

#include "controls.hpp"

namespace released {
namespace {

using namespace std::chrono_literals;
namespace mq = activo::mq;

// It ends as a worker that dies, so its locks stay taken.
[[noreturn]] void control_and_die(mq::Broker& broker) {
  const Controlled messages;

  // Three of the rate's four deliveries are used, and so is the one lock.
  mq::QueueOptions briefly = limited_options();
  briefly.keep_completed = 1h;
  const mq::Queue limited = broker.open("limited", briefly);
  limited.send(messages.forgotten);
  limited.receive(60s).value().complete("gone by now");
  limited.set_options(limited_options());
  limited.send({messages.kept, messages.held, messages.next, messages.beyond_rate});
  limited.receive(60s).value().complete(with_odd_bytes("result"));
  mq::Delivery held = limited.receive(60s).value();
  held.save_checkpoint(with_odd_bytes("so far"));

  const mq::Queue paused = broker.open("paused");
  paused.send(messages.paused);
  paused.pause();

  // The schedule's last message stays ready.
  const mq::Queue ticking = broker.open("ticking");
  ticking.send_every(with_odd_bytes("often"), 1s, messages.ticked);
  while (ticking.counts().ready == 0) std::this_thread::yield();

  // Both are on their last delivery, in one batch.
  const mq::Queue together = broker.open("together", {1h, 1});
  together.send({messages.crashed, messages.crashed_too});
  const std::vector<mq::Delivery> batch = together.receive(2, 60s);
  std::_Exit(batch.size() == 2 ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace
}  // namespace released

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  if (std::string{argv[1]} == "postgres") {
    activo::mq::PostgresBroker broker{argv[2]};
    released::control_and_die(broker);
  }
  activo::mq::SqliteBroker broker{argv[2]};
  released::control_and_die(broker);
}
