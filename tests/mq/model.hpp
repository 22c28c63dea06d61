// Applies random operations both to a queue and to a simple list that models it, and compares the
// two. No delay ends during a run, since each is an hour. Nor does the period of a rate limit.
#pragma once

#include <map>
#include <random>

#include "conform.hpp"

class QueueModel {
 public:
  // Order and limits hold within a partition. So with `partitions`, ids and sessions are chosen
  // that
  // go to the one that the seed picks.
  QueueModel(mq::Broker& broker, unsigned seed, unsigned partitions)
      : queue_(broker.open("model" + std::to_string(seed), options_)),
        dice_(seed),
        partitions_(partitions),
        home_(seed % partitions) {}

  void run(int steps) {
    for (int step = 0; step < steps; ++step) {
      const unsigned action = roll(23);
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
      else if (action < 20)
        release();
      else if (action < 21)
        set_paused();
      else
        set_limits();
      compare();
    }
  }

 private:
  struct Item {
    mq::Message message;
    mq::State state;  // The state that the message has when it is first in its session.
    int deliveries = 0;
    std::string result{};
  };
  using Items = std::vector<Item>;

  unsigned roll(std::size_t sides) { return static_cast<unsigned>(dice_() % sides); }

  std::string key_for(std::string text) const {
    while (mq::detail::stable_hash(text) % partitions_ != home_) text += 'x';
    return text;
  }

  static bool is_live(const Item& item) {
    return item.state != mq::State::dead && item.state != mq::State::completed;
  }

  bool is_behind(const Item& item) const {
    return is_live(item) && !item.message.session.empty() &&
           std::any_of(items_.data(), &item, [&](const Item& older) {
             return is_live(older) && older.message.session == item.message.session;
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
      message.id = key_for(std::to_string(++last_id_));
      message.body = message.id + std::string(roll(30) == 0 ? 3000 : 0, '.');
      if (alike) continue;
      message.priority = Priority{static_cast<int>(roll(3)) - 1};
      if (roll(2) == 0) message.session = key_for(std::to_string(roll(3)));
      if (roll(6) == 0) message.delay = 1h;
    }
    const auto live = std::count_if(items_.begin(), items_.end(), is_live);
    if (options_.max_length > 0 &&
        static_cast<std::size_t>(live) + batch.size() > options_.max_length) {
      REQUIRE_THROWS_AS(queue_.send(batch), QueueFull);
      return;
    }
    queue_.send(batch);
    for (const mq::Message& m : batch)
      items_.push_back({m, m.delay.count() > 0 ? mq::State::scheduled : mq::State::ready});
  }

  std::size_t allowed() const {
    const auto left = [](std::size_t limit, std::size_t used) {
      return limit == 0 ? 99 : limit - std::min(limit, used);
    };
    const auto locked = std::count_if(items_.begin(), items_.end(), [](const Item& item) {
      return item.state == mq::State::locked;
    });
    return is_paused_ ? 0
                      : std::min(left(options_.max_locked, static_cast<std::size_t>(locked)),
                                 left(options_.rate_limit, rated_));
  }

  void complete(Items::iterator item, const std::string& result) {
    item->state = mq::State::completed;
    item->result = result;
    if (options_.keep_completed == 0h) items_.erase(item);
  }

  void release() {
    if (items_.empty()) return;
    const auto item =
        held_.empty() ? items_.begin() + roll(items_.size()) : item_of(held_.back().message().id);
    if (item == items_.end()) return;
    const bool is_locked = item->state == mq::State::locked;
    REQUIRE(queue_.release(queue_.find(item->message.id).value().number) == is_locked);
    if (!is_locked) return;
    REQUIRE_THROWS_AS(held_.back().complete("late"), mq::LockLost);
    held_.pop_back();
    item->state = mq::State::ready;
    --item->deliveries;
  }

  void set_paused() {
    is_paused_ = roll(4) == 0;
    is_paused_ ? queue_.pause() : queue_.resume();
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
    REQUIRE(got.size() == std::min({max, ready.size(), allowed()}));
    if (options_.rate_limit > 0) rated_ += got.size();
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
      const std::string result = std::to_string(roll(1000));
      delivery.complete(result);
      complete(item, result);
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
      item == items_.end() ? void(all_held = false) : complete(item, "");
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
    const auto state = static_cast<mq::State>(roll(5));
    Items left;
    std::copy_if(items_.begin(), items_.end(), std::back_inserter(left),
                 [&](const Item& item) { return shown(item) != state; });
    REQUIRE(queue_.purge(state) == items_.size() - left.size());
    items_ = left;
  }

  void set_limits() {
    options_.max_locked = roll(2) == 0 ? 0 : 1 + roll(6);
    options_.rate_limit = roll(2) == 0 ? 0 : std::max<std::size_t>(rated_ + roll(12), 3) - 2;
    options_.rate_period = 1h;
    options_.keep_completed = roll(2) == 0 ? 0h : 1h;
    options_.max_length = roll(2) == 0 ? 0 : 5 + roll(20);
    queue_.set_options(options_);
  }

  void compare() {
    const auto state = static_cast<mq::State>(roll(5));
    std::string wanted;
    std::string found;
    std::map<mq::State, std::size_t> sizes;
    for (const Item& item : items_) {
      ++sizes[shown(item)];
      if (shown(item) == state)
        wanted += item.message.id + ':' + std::to_string(item.deliveries) + ':' + item.result +
                  (state == mq::State::locked ? "@ " : " ");
    }
    for (const mq::Entry& entry : queue_.peek(state, 9999))
      found += entry.message.id + ':' + std::to_string(entry.delivery_count) + ':' + entry.result +
               (entry.holder.empty() ? " " : "@ ");
    REQUIRE(found == wanted);
    const mq::Counts c = queue_.counts();
    REQUIRE((c.ready == sizes[mq::State::ready] && c.locked == sizes[mq::State::locked] &&
             c.scheduled == sizes[mq::State::scheduled] && c.dead == sizes[mq::State::dead] &&
             c.completed == sizes[mq::State::completed]));
    REQUIRE(queue_.paused() == is_paused_);
  }

  mq::QueueOptions options_{1h, 2};
  mq::Queue queue_;
  std::mt19937 dice_;
  unsigned partitions_;
  unsigned home_;
  Items items_;  // In the order of their numbers.
  std::vector<mq::Delivery> held_;
  std::size_t rated_ = 0;  // The deliveries that were made under a rate limit.
  int last_id_ = 0;
  bool is_paused_ = false;
};

inline void check_against_the_model(mq::Broker& broker, unsigned seeds, unsigned partitions = 1) {
  for (unsigned seed = 1; seed <= seeds; ++seed) {
    CAPTURE(seed);
    QueueModel{broker, seed, partitions}.run(300);
  }
}
