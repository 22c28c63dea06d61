// Applies random operations both to a queue and to a simple list that models it, and compares the
// two. No delay ends during a run, since each is an hour.
#pragma once

#include <map>
#include <random>

#include "conform.hpp"

class QueueModel {
 public:
  QueueModel(mq::Broker& broker, unsigned seed)
      : queue_(broker.open("model" + std::to_string(seed), options_)), dice_(seed) {}

  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      const unsigned action = roll(20);
      CAPTURE(step, action);
      if (action < 6)
        send();
      else if (action < 10)
        receive();
      else if (action < 16)
        settle();
      else if (action < 18)
        change_one();
      else if (action < 19)
        purge();
      else
        set_limit();
      compare();
    }
  }

 private:
  struct Item {
    mq::Message message;
    mq::State state;  // The state that the message has when it is first in its session.
    int deliveries = 0;
  };
  using Items = std::vector<Item>;

  unsigned roll(std::size_t sides) { return static_cast<unsigned>(dice_() % sides); }

  bool is_behind(const Item& item) const {
    return item.state != mq::State::dead && !item.message.session.empty() &&
           std::any_of(items_.data(), &item, [&](const Item& older) {
             return older.state != mq::State::dead && older.message.session == item.message.session;
           });
  }
  mq::State shown(const Item& item) const {
    return is_behind(item) ? mq::State::ready : item.state;
  }

  Items::iterator item_of(const std::string& id) {
    return std::find_if(items_.begin(), items_.end(),
                        [&](const Item& item) { return item.message.id == id; });
  }

  bool is_held(const std::string& id) const {
    return std::any_of(held_.begin(), held_.end(),
                       [&](const mq::Delivery& held) { return held.message().id == id; });
  }

  void send() {
    std::vector<mq::Message> batch(roll(8) == 0 ? 12 : 1 + roll(3));
    const bool alike = batch.size() == 12;
    for (mq::Message& message : batch) {
      message.id = std::to_string(++last_id_);
      message.body = message.id + std::string(roll(30) == 0 ? 3000 : 0, '.');
      if (alike) continue;
      message.priority = Priority{static_cast<int>(roll(3)) - 1};
      if (roll(2) == 0) message.session = std::to_string(roll(3));
      if (roll(6) == 0) message.delay = 1h;
    }
    const auto live = std::count_if(items_.begin(), items_.end(),
                                    [](const Item& item) { return item.state != mq::State::dead; });
    if (options_.max_length > 0 &&
        static_cast<std::size_t>(live) + batch.size() > options_.max_length) {
      REQUIRE_THROWS_AS(queue_.send(batch), QueueFull);
      return;
    }
    queue_.send(batch);
    for (const mq::Message& m : batch)
      items_.push_back({m, m.delay.count() > 0 ? mq::State::scheduled : mq::State::ready});
  }

  void receive() {
    std::vector<Item*> ready;
    for (Item& item : items_) {
      if (item.state == mq::State::ready && !is_behind(item)) ready.push_back(&item);
    }
    std::stable_sort(ready.begin(), ready.end(), [](const Item* a, const Item* b) {
      return a->message.priority > b->message.priority;
    });
    const std::size_t max = 1 + roll(5);
    std::vector<mq::Delivery> got = queue_.receive(max, 0s);
    REQUIRE(got.size() == std::min(max, ready.size()));
    for (std::size_t i = 0; i < got.size(); ++i) {
      REQUIRE((got[i].message().body == ready[i]->message.body));
      ready[i]->state = mq::State::locked;
      REQUIRE(got[i].delivery_count() == ++ready[i]->deliveries);
      held_.push_back(std::move(got[i]));
    }
  }

  void settle() {
    if (held_.empty()) return;
    const unsigned how = roll(6);
    if (how == 0) return complete_all();
    std::swap(held_[roll(held_.size())], held_.back());
    mq::Delivery delivery = std::move(held_.back());
    held_.pop_back();
    const auto item = item_of(delivery.message().id);
    if (item == items_.end()) {
      REQUIRE_THROWS_AS(delivery.complete(), mq::LockLost);
    } else if (how == 1) {
      delivery.complete();
      items_.erase(item);
    } else if (how == 2) {
      delivery.dead_letter("no");
      item->state = mq::State::dead;
    } else if (how == 3) {
      const bool later = roll(2) == 0;
      delivery.defer(later ? 1h : 0h);
      --item->deliveries;
      item->state = later ? mq::State::scheduled : mq::State::ready;
    } else {
      delivery.abandon();
      item->state =
          item->deliveries >= options_.max_deliveries ? mq::State::dead : mq::State::ready;
    }
  }

  void complete_all() {
    bool all_held = true;
    for (const mq::Delivery& delivery : held_) {
      const auto item = item_of(delivery.message().id);
      item == items_.end() ? void(all_held = false) : void(items_.erase(item));
    }
    REQUIRE(contains(thrown_by([&] { queue_.complete(held_); }), all_held ? "nothing" : "lock"));
    held_.clear();
  }

  void change_one() {
    if (items_.empty()) return;
    const auto item = items_.begin() + roll(items_.size());
    const std::int64_t number = queue_.find(item->message.id).value().number;
    const Item again{item->message, mq::State::ready};
    const bool is_dead = item->state == mq::State::dead;
    items_.erase(item);
    REQUIRE(queue_.requeue(number) == is_dead);
    REQUIRE(queue_.remove(number) != is_dead);
    if (is_dead) items_.push_back(again);
    if (is_dead || options_.max_length > 0 || is_held(again.message.id)) return;
    // The id of a removed message is free again, and is then remembered anew.
    mq::Message anew = again.message;
    anew.delay = {};
    queue_.send({anew, anew});
    items_.push_back({anew, mq::State::ready});
  }

  void purge() {
    const auto state = static_cast<mq::State>(roll(4));
    Items left;
    std::copy_if(items_.begin(), items_.end(), std::back_inserter(left),
                 [&](const Item& item) { return shown(item) != state; });
    REQUIRE(queue_.purge(state) == items_.size() - left.size());
    items_ = left;
  }

  void set_limit() {
    options_.max_length = roll(2) == 0 ? 0 : 5 + roll(20);
    queue_.set_options(options_);
  }

  void compare() {
    const auto state = static_cast<mq::State>(roll(4));
    std::string wanted;
    std::string found;
    std::map<mq::State, std::size_t> sizes;
    for (const Item& item : items_) {
      ++sizes[shown(item)];
      if (shown(item) == state)
        wanted += item.message.id + ':' + std::to_string(item.deliveries) + ' ';
    }
    for (const mq::Entry& entry : queue_.peek(state, 9999))
      found += entry.message.id + ':' + std::to_string(entry.delivery_count) + ' ';
    REQUIRE(found == wanted);
    const mq::Counts c = queue_.counts();
    REQUIRE((c.ready == sizes[mq::State::ready] && c.locked == sizes[mq::State::locked] &&
             c.scheduled == sizes[mq::State::scheduled] && c.dead == sizes[mq::State::dead]));
  }

  mq::QueueOptions options_{1h, 2};
  mq::Queue queue_;
  std::mt19937 dice_;
  Items items_;  // In the order of their numbers.
  std::vector<mq::Delivery> held_;
  int last_id_ = 0;
};

inline void check_against_the_model(mq::Broker& broker, unsigned seeds) {
  for (unsigned seed = 1; seed <= seeds; ++seed) {
    CAPTURE(seed);
    QueueModel{broker, seed}.run(300);
  }
}
