// One queue over several stores.
//
// Each partition's label begins with its place in the list and a random identity. Once all have
// been reached, each also gets an empty queue "NAME#partitions" whose label is a hash of all their
// labels. So a list that is longer, shorter or in another order, or that has a stranger or a fresh
// server in it, disagrees with something that is stored.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/detail/partition.hpp"
#include "activo/mq/detail/receiver.hpp"
#include "activo/mq/detail/requeue.hpp"

namespace activo::mq::detail {

inline constexpr std::size_t most_partitions = 64;

class PartitionedStore final : public Store {
 public:
  // Opens a queue of that name on the partition with that index.
  using Open =
      std::function<std::shared_ptr<Store>(std::size_t, const std::string&, const QueueOptions&)>;

  PartitionedStore(std::string name, QueueOptions options, std::size_t count, Open open)
      : name_(std::move(name)),
        open_(std::move(open)),
        options_(std::move(options)),
        labels_(count) {
    for (std::size_t i = 0; i < count; ++i)
      partitions_.emplace_back([this, i] { return join(i); }, *this);
    on_those_that_are_up([](std::size_t, Store&) { return true; }, 0);
  }

  const QueueOptions& options() const override { return options_; }

  // Messages with no key stay with their batch, so that it is all or nothing wherever it can be.
  void send(const std::vector<Message>& messages) override {
    const auto first_keyed = std::find_if(messages.begin(), messages.end(), has_key);
    if (first_keyed == messages.end()) return send_anywhere(messages);
    std::map<std::size_t, std::vector<Message>> shares;
    for (const Message& message : messages) {
      shares[home_of(has_key(message) ? message : *first_keyed)].push_back(message);
    }
    for (auto share = shares.begin(); share != shares.end(); ++share) {
      try {
        partitions_[share->first].use(false, [&](Store& store) { store.send(share->second); });
      } catch (const Error& error) {
        if (share == shares.begin()) throw;
        throw OutcomeUnknown{std::string{"activo::mq::PartitionedBroker: only part of the batch "
                                         "was sent: "} +
                             error.what()};
      }
    }
  }

  // Each claim begins at the next partition.
  Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    Claims all{{}, century};
    const auto take = [&](std::size_t index, Store& store) {
      Claims some = store.claim(receiver, token, max - all.claims.size());
      all.look_again = (std::min)(all.look_again, some.look_again);
      for (Claim& claim : some.claims) {
        claim.lock.message = claim.lock.message * span + static_cast<std::int64_t>(index);
        all.claims.push_back(std::move(claim));
      }
      return all.claims.size() < max;
    };
    try {
      if (!on_those_that_are_up(take, next_claim_++))
        all.look_again = (std::min)(all.look_again, Partition::rest);
    } catch (...) {
      // These are locked and counted already. A claim that begins elsewhere will report the error.
      if (all.claims.empty()) throw;
    }
    return all;
  }

  void change(std::vector<Change>& changes) override {
    std::map<std::int64_t, std::vector<Change*>> shares;
    for (Change& change : changes) shares[change.lock.message % span].push_back(&change);
    for (const auto& [index, originals] : shares) {
      std::vector<Change> share;
      for (const Change* original : originals) share.emplace_back(*original).lock.message /= span;
      try {
        partitions_[static_cast<std::size_t>(index)].use(
            false, [&](Store& store) { store.change(share); });
      } catch (...) {
        for (Change& failed : share) failed.error = std::current_exception();
      }
      for (std::size_t i = 0; i < share.size(); ++i) {
        originals[i]->applied = share[i].applied;
        originals[i]->error = share[i].error;
      }
    }
  }

  void hold_sessions(std::int64_t receiver, bool keep) override {
    on_those_that_are_up(
        [&](std::size_t, Store& store) { return store.hold_sessions(receiver, keep), true; }, 0);
  }

  Counts counts() override {
    Counts sum;
    for (Partition& partition : partitions_) {
      const Counts some = partition.use(false, std::mem_fn(&Store::counts));
      sum = {sum.ready + some.ready, sum.locked + some.locked, sum.scheduled + some.scheduled,
             sum.dead + some.dead, (std::max)(sum.oldest_age, some.oldest_age)};
    }
    return sum;
  }

  std::vector<DeadLetter> dead_letters(std::size_t max) override {
    std::vector<DeadLetter> all;
    for (Partition& partition : partitions_) {
      const auto list = [&](Store& store) { return store.dead_letters(max - all.size()); };
      for (DeadLetter& letter : partition.use(false, list)) all.push_back(std::move(letter));
    }
    return all;
  }

  std::size_t requeue_dead_letters() override {
    return requeue_in_parts([&](std::size_t& count) {
      for (Partition& partition : partitions_)
        count += partition.use(false, std::mem_fn(&Store::requeue_dead_letters));
    });
  }

 private:
  static constexpr std::int64_t span = most_partitions;

  static bool has_key(const Message& message) {
    return !message.session.empty() || !message.id.empty();
  }

  std::size_t home_of(const Message& message) const {
    const std::uint64_t hash = stable_hash(message.session.empty() ? message.id : message.session);
    return static_cast<std::size_t>(hash % partitions_.size());
  }

  void send_anywhere(const std::vector<Message>& messages) {
    const std::size_t start = next_send_++;
    for (std::size_t tried = 1;; ++tried) {
      try {
        return partitions_[(start + tried) % partitions_.size()].use(
            true, [&](Store& store) { store.send(messages); });
      } catch (const OutcomeUnknown&) {
        throw;  // Sending it elsewhere too could make a duplicate.
      } catch (const Error&) {
        if (tried == partitions_.size()) throw;
      }
    }
  }

  // Calls `work(index, store)` until it returns false. Returns whether none was down, and throws
  // if all were.
  template <class Work>
  bool on_those_that_are_up(Work work, std::size_t start) {
    std::size_t down = 0;
    for (std::size_t i = 0; i < partitions_.size(); ++i) {
      const std::size_t index = (start + i) % partitions_.size();
      try {
        if (!partitions_[index].use(true, [&](Store& store) { return work(index, store); })) break;
      } catch (const BrokerError&) {
        if (++down == partitions_.size()) throw;
      }
    }
    return down == 0;
  }

  // Opens one partition, and checks that it belongs here.
  std::shared_ptr<Store> join(std::size_t index) {
    const std::lock_guard lock{joining_};
    const std::string place = std::string{partition_label} + std::to_string(index + 1) + " of " +
                              std::to_string(labels_.size()) + ' ';
    QueueOptions wanted = options_;
    wanted.label = place + std::to_string(random_number()) + '\n' + options_.label;
    std::shared_ptr<Store> store = open_(index, name_, wanted);
    const std::string& label = labels_[index] = store->options().label;
    if (label.rfind(place, 0) != 0) throw_changed(index);
    if (!std::exchange(has_options_, true)) {
      options_ = store->options();
      options_.label = label.substr(label.find('\n') + 1);
    }
    if (std::count(labels_.begin(), labels_.end(), "") == 0) check_whole_list();
    return store;
  }

  void check_whole_list() const {
    std::string all;
    for (const std::string& label : labels_) all += label;
    QueueOptions seal;
    seal.label = std::to_string(stable_hash(all));
    for (std::size_t i = 0; i < labels_.size(); ++i) {
      if (open_(i, name_ + "#partitions", seal)->options().label != seal.label) throw_changed(i);
    }
  }

  [[noreturn]] void throw_changed(std::size_t index) const {
    throw std::invalid_argument{"activo::mq::PartitionedBroker: the queue '" + name_ +
                                "' was created with another list of partitions, as broker " +
                                std::to_string(index + 1) + " of this list shows"};
  }

  const std::string name_;
  const Open open_;
  QueueOptions options_;  // Those of the first partition reached. Fixed after construction.
  std::mutex joining_;    // Guards the next two.
  std::vector<std::string> labels_;
  bool has_options_ = false;

  // Processes that each send or claim once must not all begin at the same partition.
  std::atomic<std::size_t> next_send_{static_cast<std::size_t>(random_number())};
  std::atomic<std::size_t> next_claim_{static_cast<std::size_t>(random_number())};
  std::deque<Partition> partitions_;
};

}  // namespace activo::mq::detail
