// A user's own brokers: one that overrides all that 0.2.0 adds, and two that leave it out.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "../../0.1.0/queues/list_store.hpp"
#include "../../0.1.0/queues/shortcuts.hpp"

namespace released::v0_2 {

// It has only the eight members that every store needs.
class BareStore : public mq::ManagedStore {
 public:
  explicit BareStore(const mq::QueueOptions& settings) : list_(settings) {}

  const mq::QueueOptions& options() const override { return list_.options(); }
  void send(const std::vector<mq::Message>& messages) override { list_.send(messages); }
  Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    return list_.claim(receiver, token, max);
  }
  void change(std::vector<Change>& changes) override { list_.change(changes); }
  void hold_sessions(std::int64_t receiver, bool keep) override {
    list_.hold_sessions(receiver, keep);
  }
  mq::Counts counts() override { return list_.counts(); }
  std::vector<mq::DeadLetter> dead_letters(std::size_t max) override {
    return list_.dead_letters(max);
  }
  std::size_t requeue_dead_letters() override { return list_.requeue_dead_letters(); }

 private:
  ListStore list_;
};

// Its answers show the arguments that it was given.
class EchoingStore final : public BareStore {
 public:
  using BareStore::BareStore;

  void change(std::vector<Change>& changes) override {
    for (const Change& wanted : changes) {
      if (wanted.action != Action::renew) last_change = wanted;
    }
    BareStore::change(changes);
  }
  void refresh() override {
    if (is_removed) throw mq::QueueGone{"removed"};
  }
  void set_options(const mq::QueueOptions& wanted) override { heard += wanted.label; }
  std::vector<mq::Entry> peek(mq::State state, std::size_t max, std::int64_t after) override {
    return std::vector<mq::Entry>(max, {after + 1, state});
  }
  std::optional<mq::Entry> find(const std::string& id) override {
    return mq::Entry{1, mq::State::ready, {"", id}};
  }
  bool remove(std::int64_t number) override { return number == 2; }
  bool requeue(std::int64_t number) override { return number == 3; }
  std::size_t purge(mq::State state) override { return state == mq::State::dead ? 4 : 0; }
  void send_every(const std::string& name, std::chrono::milliseconds period,
                  const mq::Message& message) override {
    heard += name + std::to_string(period.count()) + message.body;
  }
  bool cancel_every(const std::string& name) override { return name == "tick"; }

  Change last_change;
  std::string heard;
  bool is_removed = false;
};

class EchoingBroker final : public mq::Broker {
 public:
  std::map<std::string, std::shared_ptr<EchoingStore>> stores;

 protected:
  std::shared_ptr<mq::Store> open_store(const std::string& name,
                                        const mq::QueueOptions& options) override {
    return stores.emplace(name, std::make_shared<EchoingStore>(options)).first->second;
  }
  std::shared_ptr<mq::Store> open_stored_queue(const std::string& name) override {
    return stores.count(name) > 0 ? stores.at(name) : nullptr;
  }
  std::set<std::string> stored_queue_names() override {
    std::set<std::string> names;
    for (const auto& [name, kept] : stores) names.insert(name);
    return names;
  }
  bool remove_stored_queue(const std::string& name) override {
    const auto removed = stores.extract(name);
    if (removed) removed.mapped()->is_removed = true;
    return !removed.empty();
  }
};

template <class Kind>
class BrokerOf final : public mq::Broker {
 protected:
  std::shared_ptr<mq::Store> open_store(const std::string& /*name*/,
                                        const mq::QueueOptions& options) override {
    return std::make_shared<Kind>(options);
  }
};

inline void check_what_is_left_out(mq::Broker& broker) {
  EXPECT_THROWS(mq::Unsupported, broker.queues());
  EXPECT_THROWS(mq::Unsupported, broker.open_existing("q"));
  EXPECT_THROWS(mq::Unsupported, broker.remove("q"));
  const mq::Queue queue = broker.open("q");
  EXPECT_THROWS(mq::Unsupported, queue.set_options({}));
  EXPECT_THROWS(mq::Unsupported, queue.peek(mq::State::ready, 1));
  EXPECT_THROWS(mq::Unsupported, queue.find("id"));
  EXPECT_THROWS(mq::Unsupported, queue.remove(1));
  EXPECT_THROWS(mq::Unsupported, queue.requeue(1));
  EXPECT_THROWS(mq::Unsupported, queue.purge(mq::State::dead));
  EXPECT_THROWS(mq::Unsupported, queue.send_every("tick", 1h, mq::Message{}));
  EXPECT_THROWS(mq::Unsupported, queue.cancel_every("tick"));
}

inline void check_what_a_store_hears(const mq::Queue& queue, const EchoingStore& store) {
  const std::vector<mq::Entry> page = queue.peek(mq::State::locked, 2, 6);
  EXPECT(page.size() == 2 && page[0].number == 7 && page[0].state == mq::State::locked);
  EXPECT(queue.find("id")->message.id == "id" && queue.remove(2) && queue.requeue(3));
  EXPECT(queue.purge(mq::State::dead) == 4 && queue.cancel_every("tick"));
  queue.set_options({1h, 1, 0, 9, 0s, "label "});
  queue.send_every("tick", 2s, mq::Message{"body"});
  EXPECT(store.heard == "label tick2000body");

  queue.send(mq::Message{});
  take(queue).defer(3s);
  EXPECT(store.last_change.action == mq::Store::Action::release && store.last_change.delay == 3s);

  mq::ProcessorOptions options;
  options.on_error = [](const std::exception_ptr&) {};
  options.retry_policy = [](const mq::Delivery&, const std::exception_ptr&) {
    return std::nullopt;
  };
  mq::Processor processor{queue, [](mq::Delivery&) { throw Mishap{}; }, options};
  EXPECT(comes_to_hold(queue, {0, 0, 0, 1}));
  processor.stop();
  EXPECT(contains(store.last_change.last_error, "mishap"));
}

inline void check_own_brokers() {
  BrokerOf<ListStore> of_0_1_0;
  check_what_is_left_out(of_0_1_0);
  of_0_1_0.open("q").send(mq::Message{});
  EXPECT_THROWS(mq::Unsupported, take(of_0_1_0.open("q")).defer(1s));
  BrokerOf<BareStore> bare;
  check_what_is_left_out(bare);
  EXPECT(what(std::make_exception_ptr(mq::Unsupported{"own text"})) == "own text");
  EXPECT(is<mq::BrokerError>(std::make_exception_ptr(mq::Unsupported{})));

  EchoingBroker broker;
  const auto store = broker.stores["q"] = std::make_shared<EchoingStore>(mq::QueueOptions{});
  EXPECT(store->as_managed_store() == store.get() && !ListStore{{}}.as_managed_store());
  EXPECT(broker.queues() == std::vector<std::string>{"q"} && !broker.open_existing("other"));
  check_what_a_store_hears(broker.open_existing("q").value(), *store);
  EXPECT(broker.remove("q") && store->is_removed && !broker.remove("q"));

  // When refresh() says that another process has removed a queue, the broker asks for it again.
  broker.open("q");
  broker.stores.extract("q").mapped()->is_removed = true;
  EXPECT(!broker.open_existing("q"));
}

}  // namespace released::v0_2
