// Adds the queues that use what 0.2.0 added. make.sh builds it against the released headers.
//
//   write_additions sqlite FILE | postgres ADDRESS | partitions FILE FILE
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include <activo/mq/mq.hpp>
#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>

#include "additions.hpp"

namespace released {
namespace {

using namespace std::chrono_literals;
namespace mq = activo::mq;

void fill_changed(const mq::Queue& queue, const Additions& additions) {
  queue.set_options(changed_options());
  queue.send(additions.not_retried);
  mq::ProcessorOptions options;
  options.on_error = [](const std::exception_ptr&) {};
  options.retry_policy = [](const mq::Delivery&, const std::exception_ptr&) {
    return std::nullopt;
  };
  const auto fail = [](mq::Delivery&) { throw activo::Error{"last \xff error"}; };
  mq::Processor processor{queue, fail, options};
  while (queue.counts().dead == 0) std::this_thread::yield();
  processor.stop();

  queue.send({additions.deferred, additions.large});
  mq::Delivery deferred = queue.receive(60s).value();
  deferred.save_checkpoint(with_odd_bytes("so far"));
  deferred.defer(one_century);
}

// It ends as a worker that dies, so nothing tidies up after the last transaction.
template <class Broker, class Connection>
[[noreturn]] void add_and_die(Broker& broker, Connection* connection) {
  const Additions additions;
  fill_changed(broker.open("changed"), additions);
  broker.open("due").send_every(with_odd_bytes("schedule"), due_period, additions.periodic);
  broker.open("waiting").send_every("schedule", one_century, additions.periodic);

  const mq::Queue transacted = broker.open("transacted");
  broker.send_in(connection, transacted, additions.completed_in);
  broker.send_in(connection, transacted, additions.sent_in);
  mq::Delivery first = transacted.receive(60s).value();
  broker.complete_in(connection, first);

  // Its label is the highest number that was given, whose message has been removed.
  const mq::Queue emptied = broker.open("emptied");
  emptied.send(mq::Message{"", "last"});
  const std::int64_t last = emptied.find("last").value().number;
  emptied.remove(last);
  mq::QueueOptions options;
  options.label = std::to_string(last);
  emptied.set_options(options);
  std::_Exit(EXIT_SUCCESS);
}

void fill_and_relabel(const std::string& first, const std::string& second) {
  mq::PartitionedBroker broker{
      {std::make_shared<mq::SqliteBroker>(first), std::make_shared<mq::SqliteBroker>(second)}};
  const mq::Queue queue = broker.open("spread", spread_options());
  queue.send(spread_messages());
  queue.set_options(changed_options());
}

}  // namespace
}  // namespace released

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string mode = argv[1];
  if (mode == "postgres") {
    activo::mq::PostgresBroker broker{argv[2]};
    released::add_and_die(broker, PQconnectdb(argv[2]));
  }
  if (mode == "sqlite") {
    activo::mq::SqliteBroker broker{argv[2]};
    sqlite3* connection = nullptr;
    sqlite3_open(argv[2], &connection);
    released::add_and_die(broker, connection);
  }
  if (argc < 4) return 2;
  released::fill_and_relabel(argv[2], argv[3]);
}
