// The README's program on an Asio strand, to compare compile times. A list stands in for the guard.
#include <functional>
#include <future>
#include <iostream>
#include <vector>

#include <asio/post.hpp>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>

struct Account {
  void deposit(int amount) { balance += amount; }
  int withdraw(int amount) { return balance -= amount; }
  int balance = 0;
  std::vector<std::function<void()>> when_funded;
};

int main() {
  Account account;
  std::promise<int> left;
  asio::thread_pool pool{1};
  auto strand = asio::make_strand(pool);

  asio::post(strand, [&] {
    account.when_funded.emplace_back([&] { left.set_value(account.withdraw(20)); });
  });
  asio::post(strand, [&] {
    account.deposit(100);
    for (const auto& call : account.when_funded) call();
  });
  std::cout << left.get_future().get() << '\n';
  pool.join();
}
