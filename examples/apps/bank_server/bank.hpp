// The bank: a slow ledger, an object for each account, and the directory that moves money between
// them. Nothing here knows of sockets, and nothing has a lock.
#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>

#include <activo/activo.hpp>
#include <activo/coroutine.hpp>

namespace bank {

using activo::Future;
using activo::Proxy;
using Balances = std::map<std::string, long>;

inline constexpr long opening_balance = 100;

struct Settings {
  std::size_t workers = 0;  // With none, the bank runs on the network's thread.
  std::chrono::microseconds ledger_delay{2000};
  double ledger_failures = 0;                       // The share of writes that fail.
  std::chrono::microseconds time_limit{1'000'000};  // For one request.
  std::chrono::microseconds idle_time{10'000'000};  // After this, an account's object may go.
};

struct LedgerError : std::runtime_error {
  LedgerError() : std::runtime_error("the ledger failed") {}
};

// Stands for a database. It is slow, but works on any number of requests at once.
class Ledger {
 public:
  explicit Ledger(const Settings& settings)
      : delay_(settings.ledger_delay), fails_(settings.ledger_failures) {}

  Future<long> load(const std::string& name) {
    co_await activo::this_call::scheduler().timer(delay_);
    co_return balances_.try_emplace(name, opening_balance).first->second;
  }

  Future<void> store(const std::string& name, long balance) {
    co_await activo::this_call::scheduler().timer(delay_);
    if (fails_(dice_)) throw LedgerError{};
    balances_[name] = balance;
  }

  Balances balances() const { return balances_; }

 private:
  std::chrono::microseconds delay_;
  std::bernoulli_distribution fails_;
  std::minstd_rand dice_;
  Balances balances_;
};

// It is made with max_in_flight(1), so no other call can spend the money during a co_await.
class Account {
 public:
  Account(std::string name, Proxy<Ledger> ledger)
      : name_(std::move(name)), ledger_(std::move(ledger)) {}

  // Returns the new balance. If this throws, nothing has changed.
  Future<long> add(long amount) {
    if (!balance_) balance_ = co_await ledger_.call(&Ledger::load, name_);
    if (*balance_ + amount < 0) throw std::runtime_error{"not enough money"};
    if (amount != 0) co_await ledger_.call(&Ledger::store, name_, *balance_ + amount);
    co_return * balance_ += amount;
  }

 private:
  std::string name_;
  Proxy<Ledger> ledger_;
  std::optional<long> balance_;
};

// It has no limit, so it works on any number of transfers at once.
class Bank {
 public:
  explicit Bank(Proxy<Ledger> ledger) : ledger_(std::move(ledger)) {}

  Future<long> balance(const std::string& name) { return add(name, 0); }

  // A cancel, as from a time limit, can stop the debit. Once the money has left, it must arrive.
  Future<long> transfer(const std::string& from, const std::string& to, long amount) {
    const long left = co_await add(from, -amount);
    co_await credit(to, amount).shielded();
    co_return left;
  }

  // Drops the accounts that have had no call since this was last called.
  void drop_idle() {
    std::erase_if(accounts_, [](auto& named) {
      return named.second.calls == 0 && !std::exchange(named.second.was_used, false);
    });
  }

 private:
  struct Entry {
    Proxy<Account> account;
    int calls = 0;  // While it has any, it stays. So no name ever has two objects at work.
    mutable bool was_used = false;
  };

  struct InUse {
    explicit InUse(Entry& used) : entry(used) { ++entry.calls, entry.was_used = true; }
    InUse(const InUse&) = delete;
    InUse& operator=(const InUse&) = delete;
    ~InUse() { --entry.calls; }
    Entry& entry;
  };

  Future<long> add(const std::string& name, long amount) {
    const InUse use{accounts_[name]};
    if (!use.entry.account) {
      const auto options = activo::ObjectOptions{}.name(name).max_in_flight(1);
      use.entry.account =
          activo::make_active<Account>(activo::this_call::scheduler(), options, name, ledger_);
    }
    co_return co_await use.entry.account.call(&Account::add, amount);
  }

  Future<long> credit(const std::string& name, long amount) {
    for (;;) {
      try {
        co_return co_await add(name, amount);
      } catch (const LedgerError&) {  // The money is under way, so try again.
      }
    }
  }

  Proxy<Ledger> ledger_;
  std::map<std::string, Entry> accounts_;
};

}  // namespace bank
