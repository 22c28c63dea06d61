// A user's own brokers: one that overrides all that 0.3.0 adds, and those of earlier releases.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "../../0.2.0/queues/managed_store.hpp"

namespace released::v0_3 {

// It notes what it is asked.
class NotingStore final : public v0_2::BareStore {
 public:
  using BareStore::BareStore;

  void change(std::vector<Change>& changes) override {
    for (const Change& wanted : changes) {
      if (wanted.action == Action::complete) heard += wanted.text;
    }
    BareStore::change(changes);
  }
  bool send_if_new(const mq::Message& message) override { return message.id == "new"; }
  std::vector<mq::Schedule> list_schedules() override { return {{"tick"}}; }
  void set_paused(bool paused) override { paused_ = paused; }
  bool is_paused() override { return paused_; }
  bool release_lock(std::int64_t number) override { return number == 5; }
  Claims claim_together(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    heard += "together ";
    return claim(receiver, token, max);
  }
  bool single_out(Lock /*lock*/) override {
    heard += "alone ";
    return true;
  }

  std::string heard;

 private:
  bool paused_ = false;
};

class NotingBroker final : public mq::Broker {
 public:
  std::shared_ptr<NotingStore> noting;

 protected:
  std::shared_ptr<mq::Store> open_store(const std::string& /*name*/,
                                        const mq::QueueOptions& options) override {
    return noting = std::make_shared<NotingStore>(options);
  }
  bool has_limits_and_results() const noexcept override { return true; }
};

inline void check_what_is_unsupported(mq::Broker&& broker) {
  EXPECT_THROWS(mq::Unsupported, broker.open("q", {1h, 1, 0, 9, 0s, "", 1}));
  EXPECT_THROWS(mq::Unsupported, broker.open("q", {1h, 1, 0, 9, 0s, "", 0, 1}));
  EXPECT_THROWS(mq::Unsupported, broker.open("q", {1h, 1, 0, 9, 0s, "", 0, 0, 1s, 1h}));
  const mq::Queue queue = broker.open("q", {1h, 1});
  EXPECT_THROWS(mq::Unsupported, queue.send_if_new({}));
  EXPECT_THROWS(mq::Unsupported, queue.schedules());
  EXPECT_THROWS(mq::Unsupported, queue.pause());
  EXPECT_THROWS(mq::Unsupported, queue.resume());
  EXPECT_THROWS(mq::Unsupported, queue.paused());
  EXPECT_THROWS(mq::Unsupported, queue.release(1));
  EXPECT_THROWS(mq::Unsupported, queue.peek(mq::State::completed, 1));
  queue.send(mq::Message{});
  std::vector<mq::Delivery> batch = queue.receive(2, patience);
  EXPECT_THROWS(mq::Unsupported, batch.at(0).complete("result"));
}

inline void check_own_stores() {
  check_what_is_unsupported(v0_2::BrokerOf<ListStore>{});
  check_what_is_unsupported(v0_2::BrokerOf<v0_2::BareStore>{});
  EXPECT_THROWS(mq::Unsupported, v0_2::BareStore{{}}.single_out({}));
  EXPECT(mq::Store::Claim{}.excused == 0 && mq::Store::Claim{{}, {}, 3, "", 2}.excused == 2);

  NotingBroker broker;
  const mq::Queue queue = broker.open("q", {1h, 1, 0, 9, 0s, "", 1, 2, 3s, 4s});
  EXPECT(queue.options().keep_completed == 4s && queue.schedules().at(0).name == "tick");
  EXPECT(queue.send_if_new({"", "new"}) && !queue.send_if_new({"", "old"}));
  EXPECT(queue.release(5) && !queue.release(6));
  queue.pause();
  EXPECT(queue.paused());
  queue.resume();
  EXPECT(!queue.paused());

  // This is the message's last delivery.
  queue.send(mq::Message{});
  queue.receive(2, patience).at(0).complete("result");
  EXPECT(broker.noting->heard == "together alone result");
}

}  // namespace released::v0_3
