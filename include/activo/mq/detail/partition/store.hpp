// One queue over several stores.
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
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "activo/mq/detail/client/access.hpp"
#include "activo/mq/detail/client/receiver.hpp"
#include "activo/mq/detail/partition/label.hpp"
#include "activo/mq/detail/partition/partition.hpp"
#include "activo/mq/detail/stores/current_options.hpp"
#include "activo/mq/detail/stores/in_parts.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace mq::detail {

class PartitionedStore final : public ManagedStore {
 public:
  // Opens the named queue on the partition with the given index. If the options are null, it
  // creates no queue, and returns null for a missing one.
  using Open =
      std::function<std::shared_ptr<Store>(std::size_t, const std::string&, const QueueOptions*)>;

  PartitionedStore(std::string name, const QueueOptions& options, std::size_t count, Open open)
      : name_(std::move(name)), open_(std::move(open)), options_(options), labels_(count) {
    for (std::size_t i = 0; i < count; ++i) {
      partitions_.emplace_back([this, i] { return join(i); }, *this,
                               [this](const QueueOptions& changed) { follow(changed); });
    }
    on_those_that_are_up([](std::size_t, Store&) { return true; }, 0);
    Access::simulation(*this) = simulation_of(*first_);
  }

  const QueueOptions& options() const override { return options_.get(); }

  void refresh() override {
    on_those_that_are_up(
        [](std::size_t, Store& store) {
          if (ManagedStore* const changeable = store.as_managed_store()) changeable->refresh();
          return true;
        },
        0);
  }

  // Every partition is opened before any is changed. Opening the last one also sets `seal_`.
  void set_options(const QueueOptions& options) override {
    on_all("change", [](ManagedStore& store) { return store.refresh(), 0U; });
    std::unique_lock lock{joining_};
    const std::string seal = seal_;
    lock.unlock();
    on_all("change", [&](ManagedStore& store) {
      QueueOptions own = options;
      own.label = relabelled(store.options().label, options.label, seal);
      return store.set_options(own), 1U;
    });
  }

  // A message's key is its session, or else its id. A message with no key goes with the first keyed
  // message of its batch, so that the batch stays in one transaction where possible.
  void send(const std::vector<Message>& messages) override {
    const auto first_keyed = std::find_if(messages.begin(), messages.end(), has_key);
    if (first_keyed == messages.end()) return send_anywhere(messages);
    std::map<std::size_t, std::vector<Message>> shares;
    for (const Message& message : messages) {
      shares[home_of(has_key(message) ? message : *first_keyed)].push_back(message);
    }
    for (auto share = shares.begin(); share != shares.end(); ++share) {
      try {
        partitions_[share->first].use(
            false, [&](Store& store) { return store.send(share->second), true; });
      } catch (const Error& error) {
        if (share == shares.begin()) throw;
        throw OutcomeUnknown{std::string{"activo::mq::PartitionedBroker: only part of the batch "
                                         "was sent: "} +
                             error.what()};
      }
    }
  }

  bool send_if_new(const Message& message) override {
    if (!has_key(message)) return send_anywhere({message}), true;
    return partitions_[home_of(message)].use(
        false, [&](Store& store) { return managed(store).send_if_new(message); });
  }

  void set_paused(bool paused) override {
    on_all("change", [&](ManagedStore& store) { return store.set_paused(paused), 1U; });
  }

  // After a change that has failed half-way, one paused partition is enough.
  bool is_paused() override {
    return std::any_of(partitions_.begin(), partitions_.end(), [](Partition& partition) {
      return partition.use(false, [](Store& store) { return managed(store).is_paused(); });
    });
  }

  Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    return gather(
        max, [&](Store& store, std::size_t left) { return store.claim(receiver, token, left); });
  }

  Claims claim_together(std::int64_t receiver, std::int64_t token, std::size_t max) override {
    return gather(max, [&](Store& store, std::size_t left) {
      ManagedStore* const able = store.as_managed_store();
      return able ? able->claim_together(receiver, token, left)
                  : store.claim(receiver, token, left);
    });
  }

  bool single_out(Lock lock) override {
    return partition_of(lock.message).use(false, [&](Store& store) {
      return managed(store).single_out({lock.message / span, lock.token});
    });
  }

  void change(std::vector<Change>& changes) override {
    std::map<std::int64_t, std::vector<Change*>> shares;
    for (Change& change : changes) shares[change.lock.message % span].push_back(&change);
    for (const auto& [index, originals] : shares) {
      std::vector<Change> share;
      for (const Change* original : originals) share.emplace_back(*original).lock.message /= span;
      try {
        partition_of(index).use(false, [&](Store& store) { return change_on(store, share), true; });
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
      sum = {sum.ready + some.ready,
             sum.locked + some.locked,
             sum.scheduled + some.scheduled,
             sum.dead + some.dead,
             (std::max)(sum.oldest_age, some.oldest_age),
             sum.completed + some.completed,
             (std::max)(sum.longest_held, some.longest_held)};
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
    return in_parts("requeue", [&](std::size_t& count) {
      for (Partition& partition : partitions_)
        count += partition.use(false, std::mem_fn(&Store::requeue_dead_letters));
    });
  }

  std::vector<Entry> peek(State state, std::size_t max, std::int64_t after) override {
    std::vector<Entry> all;
    for (std::size_t i = 0; i < partitions_.size(); ++i) {
      const std::int64_t own_after = (after - static_cast<std::int64_t>(i)) / span;
      const auto list = [&](Store& store) { return managed(store).peek(state, max, own_after); };
      for (Entry& entry : partitions_[i].use(false, list)) {
        entry.number = number_of(entry.number, i);
        all.push_back(std::move(entry));
      }
      std::sort(all.begin(), all.end(),
                [](const Entry& a, const Entry& b) { return a.number < b.number; });
      all.resize((std::min)(all.size(), max));
    }
    return all;
  }

  // The partition that the id hashes to is asked first. A message with a session may be in any
  // other.
  std::optional<Entry> find(const std::string& id) override {
    for (std::size_t tried = 0; tried < partitions_.size(); ++tried) {
      const std::size_t i = (home_of(id) + tried) % partitions_.size();
      std::optional<Entry> entry =
          partitions_[i].use(false, [&](Store& store) { return managed(store).find(id); });
      if (!entry) continue;
      entry->number = number_of(entry->number, i);
      return entry;
    }
    return std::nullopt;
  }

  bool remove(std::int64_t number) override { return on_one(number, &ManagedStore::remove); }
  bool requeue(std::int64_t number) override { return on_one(number, &ManagedStore::requeue); }

  bool release_lock(std::int64_t number) override {
    return on_one(number, &ManagedStore::release_lock);
  }

  std::size_t purge(State state) override {
    return on_all("purge", [&](ManagedStore& store) { return store.purge(state); });
  }

  // A schedule is stored in the partition of its message's session, or else of its name. The
  // schedule that it replaces may have had another session, so it is cancelled on the other
  // partitions.
  void send_every(const std::string& name, Millis period, const Message& message) override {
    const std::size_t home = home_of(message.session.empty() ? name : message.session);
    std::size_t index = 0;
    on_all("change", [&](ManagedStore& store) {
      if (index++ != home) return store.cancel_every(name) ? 1U : 0U;
      return store.send_every(name, period, message), 1U;
    });
  }

  bool cancel_every(const std::string& name) override {
    return on_all("change",
                  [&](ManagedStore& store) { return store.cancel_every(name) ? 1U : 0U; }) > 0;
  }

  std::vector<Schedule> list_schedules() override {
    std::vector<Schedule> all;
    for (Partition& partition : partitions_) {
      const auto list = [](Store& store) { return managed(store).list_schedules(); };
      for (Schedule& schedule : partition.use(false, list)) all.push_back(std::move(schedule));
    }
    std::sort(all.begin(), all.end(),
              [](const Schedule& a, const Schedule& b) { return a.name < b.name; });
    return all;
  }

 private:
  static constexpr std::int64_t span = most_partitions;

  // A message's number in the whole queue, from its number in the partition `index`.
  static std::int64_t number_of(std::int64_t own, std::size_t index) {
    return own * span + static_cast<std::int64_t>(index);
  }

  Partition& partition_of(std::int64_t number) {
    return partitions_[static_cast<std::size_t>(number % span)];
  }

  // Adds up `claim_on(store, how many)`. Each claim begins at the next partition.
  template <class ClaimOn>
  Claims gather(std::size_t max, ClaimOn claim_on) {
    Claims all{{}, century};
    const auto take = [&](std::size_t index, Store& store) {
      Claims some = claim_on(store, max - all.claims.size());
      all.look_again = (std::min)(all.look_again, some.look_again);
      for (Claim& claim : some.claims) {
        claim.lock.message = number_of(claim.lock.message, index);
        all.claims.push_back(std::move(claim));
      }
      return all.claims.size() < max;
    };
    try {
      if (!on_those_that_are_up(take, next_claim_++))
        all.look_again = (std::min)(all.look_again, Partition::rest);
    } catch (...) {
      // Messages that were claimed are locked and counted already, so they are returned. A later
      // claim that begins at another partition will report the error.
      if (all.claims.empty()) throw;
    }
    return all;
  }

  bool on_one(std::int64_t number, bool (ManagedStore::*operation)(std::int64_t)) {
    if (number < 0 || static_cast<std::size_t>(number % span) >= partitions_.size()) return false;
    return partition_of(number).use(
        false, [&](Store& store) { return (managed(store).*operation)(number / span); });
  }

  // Returns the sum of `work(store)`, which counts what it has changed.
  template <class Work>
  std::size_t on_all(const char* what, Work work) {
    for (Partition& partition : partitions_)
      partition.use(false, [](Store& store) { return &managed(store); });
    return in_parts(what, [&](std::size_t& count) {
      for (Partition& partition : partitions_)
        count += partition.use(false, [&](Store& store) { return work(managed(store)); });
    });
  }

  // A store that is not a ManagedStore would ignore the delay of a release. On such a store each
  // deferral fails with Unsupported, and the other changes are made.
  static void change_on(Store& store, std::vector<Change>& changes) {
    const auto defers = [](const Change& c) {
      return c.action == Action::release && c.delay.count() > 0;
    };
    if (store.as_managed_store() || std::none_of(changes.begin(), changes.end(), defers))
      return store.change(changes);
    for (Change& change : changes) {
      std::vector<Change> one{change};
      defers(change) ? void(one[0].error = std::make_exception_ptr(Unsupported{}))
                     : store.change(one);
      change = one[0];
    }
  }

  void follow(QueueOptions options) {
    options.label = users_part(options.label);
    options_.set(options);
  }

  static bool has_key(const Message& message) {
    return !message.session.empty() || !message.id.empty();
  }

  std::size_t home_of(const std::string& key) const {
    return static_cast<std::size_t>(stable_hash(key) % partitions_.size());
  }
  std::size_t home_of(const Message& message) const {
    return home_of(message.session.empty() ? message.id : message.session);
  }

  void send_anywhere(const std::vector<Message>& messages) {
    const std::size_t start = next_send_++;
    for (std::size_t tried = 1;; ++tried) {
      try {
        partitions_[(start + tried) % partitions_.size()].use(
            true, [&](Store& store) { return store.send(messages), true; });
        return;
      } catch (const OutcomeUnknown&) {
        throw;  // Sending the batch to another partition too could make duplicates.
      } catch (const Error&) {
        if (tried == partitions_.size()) throw;
      }
    }
  }

  // Calls `work(index, store)` for each partition that is up, from `start` on, until it returns
  // false. Returns true if no partition was down, and throws if all were.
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

  // Opens one partition, and checks that it belongs at this place in the list.
  std::shared_ptr<Store> join(std::size_t index) {
    const std::lock_guard lock{joining_};
    // A partition that is reached late must not create the queue again if the queue has been
    // removed meanwhile.
    try {
      if (first_ && first_->as_managed_store()) first_->as_managed_store()->refresh();
    } catch (const QueueGone&) {
      throw;
    } catch (const BrokerError&) {  // The first partition is down, which must not hold up this one.
    }
    const std::string place = place_label(index, labels_.size());
    QueueOptions wanted = options();
    wanted.label = place + std::to_string(random_number()) + '\n' + wanted.label;
    std::shared_ptr<Store> store = open_(index, name_, &wanted);
    const std::string& label = labels_[index] = store->options().label;
    if (label.rfind(place, 0) != 0) throw_other_list(name_, index);
    if (!first_) follow((first_ = store)->options());
    if (std::count(labels_.begin(), labels_.end(), "") == 0) check_whole_list();
    return store;
  }

  void check_whole_list() {
    std::string all;
    QueueOptions seal;
    for (const std::string& label : labels_) {
      all += label;
      if (seal.label.empty()) seal.label = seal_in(label);
    }
    const bool may_seal = seal.label.empty();
    if (may_seal) seal.label = std::to_string(stable_hash(all));
    for (std::size_t i = 0; i < labels_.size(); ++i) {
      const std::shared_ptr<Store> stored =
          open_(i, name_ + seal_suffix, may_seal ? &seal : nullptr);
      if (!stored || stored->options().label != seal.label) throw_other_list(name_, i);
    }
    seal_ = seal.label;
  }

  const std::string name_;
  const Open open_;
  // The options of the first partition that was reached, or of the last whose options have changed.
  CurrentOptions options_;
  std::mutex joining_;  // Guards the next three.
  std::string seal_;
  std::vector<std::string> labels_;
  std::shared_ptr<Store> first_;  // The first partition that was reached.

  // Processes that each send or claim once must not all begin at the same partition.
  std::atomic<std::size_t> next_send_{static_cast<std::size_t>(random_number())};
  std::atomic<std::size_t> next_claim_{static_cast<std::size_t>(random_number())};
  std::deque<Partition> partitions_;
};

}  // namespace mq::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
