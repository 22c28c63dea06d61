// A file that only makes a call, to time its compiling. Most files of a program are like this.
#include <activo/activo.hpp>

struct Account {
  int withdraw(int amount) { return balance -= amount; }
  int balance = 0;
};

int withdraw(const activo::Proxy<Account>& account, int amount) {
  return account.call(&Account::withdraw, amount).get();
}
