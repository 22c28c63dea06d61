// A broker that fails on request, and other helpers for the tests that need no database.
#pragma once

#include <activo/mq/conformance.hpp>

#include "conform.hpp"

// A broker as a user would write it. It can simulate an outage, and locks that are lost although
// they are renewed.
class Faulty final : public mq::Broker {
 public:
  struct Faults {
    void check() const {
      if (cut) throw mq::OutcomeUnknown{"cut"};
      if (down) throw mq::BrokerError{"down"};
    }

    std::atomic<bool> down{false};
    std::atomic<bool> cut{false};
    std::atomic<bool> refuses_renewals{false};
    std::atomic<std::int64_t> fails_up_to{0};  // The changes of messages with such numbers fail.
    std::atomic<int> times_sessions_were_left{0};
    std::chrono::milliseconds look_again{10};
    std::function<void()> before_claim = [] {};
    std::function<void(mq::Store::Action)> before_change = [](mq::Store::Action) {};
  };
  const std::shared_ptr<Faults> faults = std::make_shared<Faults>();

 private:
  class Store final : public mq::Store {
   public:
    Store(const mq::QueueOptions& options, std::shared_ptr<Faults> faults)
        : real_(options), faults_(std::move(faults)) {}

    const mq::QueueOptions& options() const override { return real_.options(); }
    void send(const std::vector<mq::Message>& messages) override { up().send(messages); }
    Claims claim(std::int64_t receiver, std::int64_t token, std::size_t max) override {
      faults_->before_claim();
      return {up().claim(receiver, token, max).claims, faults_->look_again};
    }
    void change(std::vector<Change>& changes) override {
      faults_->before_change(changes.front().action);
      if (faults_->refuses_renewals) return;
      mq::Store& real = up();
      for (Change& change : changes) {
        std::vector<Change> one{change};
        change.lock.message > faults_->fails_up_to
            ? real.change(one)
            : void(one[0].error = std::make_exception_ptr(mq::BrokerError{"down"}));
        change = one[0];
      }
    }
    void hold_sessions(std::int64_t receiver, bool keep) override {
      up().hold_sessions(receiver, keep);
      if (!keep) ++faults_->times_sessions_were_left;
    }
    mq::Counts counts() override { return real_.counts(); }
    std::vector<mq::DeadLetter> dead_letters(std::size_t max) override {
      return up().dead_letters(max);
    }
    std::size_t requeue_dead_letters() override { return up().requeue_dead_letters(); }

   private:
    mq::Store& up() {
      faults_->check();
      return real_;
    }

    mq::detail::TableStore<mq::detail::MemoryTable> real_;
    std::shared_ptr<Faults> faults_;
  };

  std::shared_ptr<mq::Store> open_store(const std::string& /*name*/,
                                        const mq::QueueOptions& options) override {
    faults->check();
    return std::make_shared<Store>(options, faults);
  }
};

using Brokers = std::vector<std::shared_ptr<mq::Broker>>;

inline std::shared_ptr<mq::Broker> in_memory() { return std::make_shared<mq::MemoryBroker>(); }

using mq::detail::checks::in_session;
using mq::detail::checks::tally;

inline const auto ignore = [](const auto&) {};
