// A broker that a user wrote against 0.1.0 must go on working, and pass all later checks too.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include <activo/mq/conformance.hpp>

#include "list_store.hpp"
#include "queue.hpp"

namespace released {

class ListBroker final : public mq::Broker {
 protected:
  std::shared_ptr<mq::Store> open_store(const std::string& /*name*/,
                                        const mq::QueueOptions& options) override {
    return std::make_shared<ListStore>(options);
  }
};

// It fails each change, and each send but that of the body "kept".
class BrokenBroker final : public mq::Broker {
 public:
  std::vector<std::string> opened;

 private:
  struct BrokenStore final : ListStore {
    using ListStore::ListStore;
    void send(const std::vector<mq::Message>& messages) override {
      if (messages.at(0).body != "kept") throw mq::OutcomeUnknown{"lost"};
      ListStore::send(messages);
    }
    void change(std::vector<Change>& changes) override {
      for (Change& failed : changes) failed.error = mishap();
    }
  };

  std::shared_ptr<mq::Store> open_store(const std::string& name,
                                        const mq::QueueOptions& options) override {
    opened.push_back(name);
    return std::make_shared<BrokenStore>(options);
  }
};

inline void check_subscriptions() {
  ListStore store{{}};
  int heard = 0;
  {
    const mq::Store::Subscription subscription{store, [&] { ++heard; }};
    store.notify();
  }
  store.notify();
  EXPECT(heard == 1);
}

inline void check_a_broken_broker() {
  BrokenBroker broker;
  EXPECT_THROWS(mq::OutcomeUnknown, broker.open("q").send(mq::Message{}));
  broker.open("q").send(mq::Message{"kept"});
  EXPECT_THROWS(Mishap, take(broker.open("q")).complete());
  EXPECT(broker.opened == std::vector<std::string>{"q"});

  const std::vector<mq::ConformanceCheck> checks = mq::conformance_checks();
  EXPECT(std::any_of(checks.begin(), checks.end(), [&](const mq::ConformanceCheck& check) {
    return error_of([&] { check.run(broker); }) != nullptr;
  }));
}

inline void check_own_broker() {
  check_subscriptions();
  check_a_broken_broker();

  ListBroker broker;
  check_queues_of(broker);
  bool some_are_per_partition = false;
  for (const mq::ConformanceCheck& check : mq::conformance_checks()) {
    const std::exception_ptr error = error_of([&] { check.run(broker); });
    expect(!error, (check.name + ": " + what(error)).c_str(), __FILE__, __LINE__);
    EXPECT(!check.name.empty());
    some_are_per_partition = some_are_per_partition || check.per_partition;
  }
  EXPECT(some_are_per_partition);
}

}  // namespace released
