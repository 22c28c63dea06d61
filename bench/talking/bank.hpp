// Bank: a teller orders 250,000 transfers among 1,000 accounts, all at once. Each goes from the
// teller to the source, to the destination, and back the same way. The figure is for one message.
#pragma once

#include <vector>

#include "stage.hpp"

namespace bench::talking {

inline constexpr std::size_t bank_size = 1000;

// Calls `visit(source, destination, amount)` for the same transfers each time.
template <class Visit>
void for_each_transfer(long count, Visit visit) {
  for (Dice dice{1}; count > 0; --count) {
    const std::size_t source = dice.below(bank_size);
    const std::size_t destination = (source + 1 + dice.below(bank_size - 1)) % bank_size;
    visit(source, destination, static_cast<long>(dice.below(1000)));
  }
}

template <class R>
struct Teller;

template <class R>
struct BankAccount {
  void pay(std::size_t destination, long amount) {
    balance -= amount;
    R::template send<&BankAccount::credit>((*accounts)[destination], place, amount);
  }
  void credit(std::size_t source, long amount) {
    balance += amount;
    R::template send<&BankAccount::paid>((*accounts)[source]);
  }
  void paid() { R::template send<&Teller<R>::completed>(*teller); }
  void audit(long expected) { audits->report(balance == expected ? 0 : 1); }
  using Messages =
      Methods<&BankAccount::pay, &BankAccount::credit, &BankAccount::paid, &BankAccount::audit>;

  const Table<R, BankAccount>* accounts;
  const Ref<R, Teller<R>>* teller;
  Results* audits;
  std::size_t place;
  long balance = 0;
};

template <class R>
struct Teller {
  void order() {
    for_each_transfer(transfers, [this](std::size_t source, std::size_t destination, long amount) {
      R::template send<&BankAccount<R>::pay>((*accounts)[source], destination, amount);
    });
  }
  void completed() {
    if (++completions == transfers) results->report(completions);
  }
  using Messages = Methods<&Teller::completed, &Teller::order>;

  const Table<R, BankAccount<R>>* accounts;
  Results* results;
  long transfers;
  long completions = 0;
};

template <class R>
Figures bank(std::size_t workers) {
  using Account = BankAccount<R>;
  const long transfers = scaled(250'000);
  R runtime{workers};
  Results results{1};
  Results audits{bank_size};
  Table<R, Account> accounts;
  const auto teller = runtime.template make<Teller<R>>(&accounts, &results, transfers);
  for (std::size_t i = 0; i < bank_size; ++i) {
    accounts.push_back(runtime.template make<Account>(&accounts, &teller, &audits, i));
  }
  Figures figures = per_operation(4 * transfers, [&] {
    R::template send<&Teller<R>::order>(teller);
    check(results.sum() == transfers);
  });

  std::vector<long> balances(bank_size);
  for_each_transfer(transfers, [&](std::size_t source, std::size_t destination, long amount) {
    balances[source] -= amount;
    balances[destination] += amount;
  });
  for (std::size_t i = 0; i < bank_size; ++i) {
    R::template send<&Account::audit>(accounts[i], balances[i]);
  }
  check(audits.sum() == 0);
  runtime.stop();
  return figures;
}

}  // namespace bench::talking
