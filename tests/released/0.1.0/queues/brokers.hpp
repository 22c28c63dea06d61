// The built-in brokers.
#pragma once

#include <filesystem>
#include <fstream>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

#include <activo/mq/postgres_broker.hpp>
#include <activo/mq/sqlite_broker.hpp>

#include "queue.hpp"

namespace released {

inline void check_memory_broker() {
  mq::MemoryBroker broker;
  check_queues_of(broker);

  const mq::Queue survivor = mq::MemoryBroker{}.open("q");
  survivor.send(mq::Message{"a"});
  EXPECT(drain(survivor) == "a");
}

inline void check_sqlite_broker() {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() /
      ("activo-released-" + std::to_string(std::random_device{}()));
  EXPECT(std::filesystem::create_directory(folder));
  {
    mq::SqliteBroker broker{folder / "queues.db"};
    check_queues_of(broker);
    broker.open("durable").send(mq::Message{"a"});
  }
  EXPECT(drain(mq::SqliteBroker{(folder / "queues.db").string()}.open("durable")) == "a");

  std::ofstream{folder / "other"} << std::string(1000, 'x');
  EXPECT_THROWS(mq::BrokerError, mq::SqliteBroker{folder / "other"});
  EXPECT(std::filesystem::file_size(folder / "other") == 1000);
  std::filesystem::remove_all(folder);
}

// It connects only on the first open(), so this needs no server.
inline void check_postgres_broker() {
  static_assert(std::is_convertible_v<mq::PostgresBroker*, mq::Broker*>);
  const std::string address = "postgresql://app@127.0.0.1/app";
  EXPECT(!error_of([&] { const mq::PostgresBroker broker{address}; }));
  EXPECT(!error_of([] { const mq::PostgresBroker broker{"host=127.0.0.1", {2, 5s, 1s}}; }));
  EXPECT_THROWS(std::invalid_argument, mq::PostgresBroker(address, {0}));
  EXPECT_THROWS(std::invalid_argument, mq::PostgresBroker(address, {4, 2h}));

  const std::exception_ptr error = error_of([] { const mq::PostgresBroker broker{"a=b hidden"}; });
  EXPECT(is<std::invalid_argument>(error) && !contains(what(error), "hidden"));
}

inline void check_partitioned_broker() {
  using Brokers = std::vector<std::shared_ptr<mq::Broker>>;
  const auto a = std::make_shared<mq::MemoryBroker>();
  const auto b = std::make_shared<mq::MemoryBroker>();
  mq::PartitionedBroker broker{{a, b}};
  check_opening(broker);
  check_lost_locks(broker);
  check_times(broker);
  check_sessions(broker);

  // Messages with no key take turns, and the length limit is that of each partition.
  const mq::Queue queue = broker.open("q", {1h, 10, 1});
  queue.send(mq::Message{"x"});
  queue.send(mq::Message{"x"});
  EXPECT_THROWS(activo::QueueFull, queue.send(mq::Message{"y"}));
  EXPECT(drain(mq::PartitionedBroker{{a, b}}.open("q")) == "xx");

  EXPECT_THROWS(std::invalid_argument, mq::PartitionedBroker(Brokers{b, a}).open("q"));
  EXPECT_THROWS(std::invalid_argument, mq::PartitionedBroker(Brokers{a}).open("q"));
  EXPECT_THROWS(std::invalid_argument, mq::PartitionedBroker(Brokers{}));
  EXPECT_THROWS(std::invalid_argument, mq::PartitionedBroker(Brokers(65, a)));
}

inline void check_brokers() {
  check_memory_broker();
  check_sqlite_broker();
  check_postgres_broker();
  check_partitioned_broker();
}

}  // namespace released
