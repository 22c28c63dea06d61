// A plain class, with no locks of its own, used from four threads.
#include <iostream>
#include <thread>
#include <vector>

#include <activo/activo.hpp>

class Account {
 public:
  explicit Account(int balance) : balance_(balance) {}
  void deposit(int amount) { balance_ += amount; }
  int balance() const { return balance_; }

 private:
  int balance_;
};

// Optional: a proxy that reads like the class.
struct AccountProxy : activo::Proxy<Account> {
  ACTIVO_METHOD(deposit)
  ACTIVO_METHOD(balance)
};

int main() {
  activo::Scheduler scheduler;
  const AccountProxy account{activo::make_active<Account>(scheduler, 100)};

  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread{[account] {
      for (int i = 0; i < 1000; ++i) account.deposit(1);
    }};
  }
  for (std::thread& thread : threads) thread.join();

  const int balance = account.balance().get();
  std::cout << "balance: " << balance << '\n';
  return balance == 4100 ? 0 : 1;
}
