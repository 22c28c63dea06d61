#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string_view>

#include "support/support.hpp"

namespace {

class Account {
 public:
  explicit Account(int balance) : balance_(balance) {
    if (balance < 0) throw std::invalid_argument{"negative"};
  }
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;

  int deposit(int amount = 1) { return balance_ += amount; }
  int deposit(const std::string& amount) { return deposit(std::stoi(amount)); }
  int withdraw(int amount) { return balance_ -= amount; }
  bool is_funded() const { return balance_ > 0; }
  const int& balance() const { return balance_; }

  void rename(std::string_view name) { name_ = name; }
  std::string_view name() const { return name_; }
  std::unique_ptr<int> add_to(std::unique_ptr<int> box) const {
    *box += balance_;
    return box;
  }
  void copy_to(int& out) const { out = balance_; }

 private:
  int balance_;
  std::string name_;
};

struct AccountProxy : Proxy<Account> {
  ACTIVO_METHOD(deposit)
  ACTIVO_METHOD(balance)
  ACTIVO_METHOD_WITH(withdraw, Priority::high, when(&Account::is_funded))
};

template <std::size_t Size, std::size_t Alignment>
void check_argument(const Proxy<Log>& log) {
  struct alignas(Alignment) Blob {
    std::array<char, Size> bytes;
  } blob{};
  blob.bytes.back() = 'x';
  const auto intact = [](Log&, const Blob& got) {
    return got.bytes.back() == 'x' && reinterpret_cast<std::uintptr_t>(&got) % Alignment == 0;
  };
  for (int i = 0; i < 100; ++i) REQUIRE(log.call(intact, blob).get());
}

}  // namespace

TEST_CASE("calls and posts reach the object") {
  Scheduler scheduler;
  const auto account = make_active<Account>(scheduler, 100);
  REQUIRE(account.post(&Account::withdraw, 5));
  CHECK(account.call(&Account::balance).get() == 95);
  CHECK(account.call([](Account& a, int n) { return a.deposit(n); }, 2).get() == 97);
}

TEST_CASE("a constructor throws on the calling thread, and aggregates can be made") {
  Scheduler scheduler;
  CHECK_THROWS_AS(make_active<Account>(scheduler, -1), std::invalid_argument);
  struct Point {
    int x;
    int y;
  };
  CHECK(make_active<Point>(scheduler, 1, 2).call(&Point::y).get() == 2);
}

TEST_CASE("named methods take overloads, defaults and options") {
  Scheduler scheduler;
  const AccountProxy account{make_active<Account>(scheduler, 0)};
  const Future<int> held = account.withdraw(1);
  scheduler.wait_idle();
  CHECK(held.state() == FutureState::pending);
  CHECK(account.deposit("10").get() == 10);
  CHECK(held.get() == 9);

  scheduler.suspend();
  const auto last = account.withdraw(with(Priority::low), 2);
  const auto second = account.deposit();
  const auto first = account.withdraw(4);
  scheduler.resume();
  CHECK(Ints{first.get(), second.get(), last.get()} == Ints{5, 6, 4});
}

TEST_CASE("text is copied at the call") {
  Scheduler scheduler;
  const auto account = make_active<Account>(scheduler, 0);
  const std::string original(100, 'a');
  const int form = GENERATE(0, 1, 2);
  scheduler.suspend();
  {
    std::string buffer = original;
    if (form == 0) account.post(&Account::rename, std::string_view{buffer});
    if (form == 1) account.post(&Account::rename, buffer.c_str());
    if (form == 2) account.post(&Account::rename, buffer.data());
    buffer.assign(100, 'b');
  }
  scheduler.resume();
  const Future<std::string> name = account.call(&Account::name);
  account.call(&Account::rename, "other").get();
  CHECK(name.get() == original);
  CHECK_THROWS_AS(account.post(&Account::rename, static_cast<const char*>(nullptr)),
                  std::invalid_argument);
}

TEST_CASE("a char pointer that must be one is passed as it is") {
  Scheduler scheduler;
  std::array<char, 1> buffer{'a'};
  make_active<Log>(scheduler).call([](Log&, char* out) { *out = 'b'; }, buffer.data()).get();
  CHECK(buffer[0] == 'b');
}

TEST_CASE("move-only values pass both ways, and no reference escapes") {
  Scheduler scheduler;
  const auto account = make_active<Account>(scheduler, 5);
  CHECK(*account.call(&Account::add_to, std::make_unique<int>(1)).get() == 6);
  const Future<int> balance = account.call(&Account::balance);
  account.call(&Account::withdraw, 1).get();
  CHECK(balance.get() == 5);
  int out = 0;
  account.call(&Account::copy_to, std::ref(out)).get();
  CHECK(out == 4);
}

TEST_CASE("arguments of any size and alignment work") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  check_argument<1, 1>(log);
  check_argument<100, 64>(log);
  check_argument<10, 128>(log);
  check_argument<10, 1024>(log);
  check_argument<20000, 8>(log);
}

TEST_CASE("arguments and guards are destroyed before the future ends") {
  Scheduler scheduler;
  const auto log = make_active<Log>(scheduler);
  for (int i = 0; i < 2000; ++i) {
    Life argument;
    Life guard;
    const auto future = log.call(
        with(when([token = guard.token()](const Log&) { return true; })),
        [](Log&, const Life::Token&) {}, argument.token());
    future.wait();
    REQUIRE((argument.over() && guard.over()));
  }
}

TEST_CASE("calls of one priority run in the order sent") {
  Scheduler scheduler{GENERATE(1U, 3U)};
  const auto log = make_active<Log>(scheduler);
  Ints expected(1000);
  std::iota(expected.begin(), expected.end(), 0);
  for (const int i : expected) log.post(&Log::add, i);
  CHECK(log.call(&Log::all).get() == expected);
}

TEST_CASE("an object runs one message at a time, and each sender's in order") {
  struct Tally {
    std::array<int, 4> next{};
    int in_order = 0;
  };
  Scheduler scheduler{GENERATE(1U, 4U)};
  std::vector<Proxy<Tally>> tallies(5);
  for (auto& tally : tallies) tally = make_active<Tally>(scheduler);
  on_threads(4, [&](int sender) {
    for (int i = 0; i < 5000; ++i) {
      for (const auto& tally : tallies) {
        tally.post(with(Priority{sender}), [sender, i](Tally& t) {
          t.in_order += t.next.at(static_cast<std::size_t>(sender))++ == i ? 1 : 0;
        });
      }
    }
  });
  for (const auto& tally : tallies) CHECK(tally.call(&Tally::in_order).get() == 20000);
}

TEST_CASE("an object whose own call drops the last proxy dies after that call") {
  Scheduler scheduler{GENERATE(1U, 2U)};
  Life life;
  auto log = make_active<Log>(scheduler, life.token());
  scheduler.suspend();
  const auto survived = log.call([&](Log&) {
    log = {};
    return !life.over();
  });
  scheduler.resume();
  CHECK(survived.get());
  scheduler.wait_idle();
  CHECK(life.over());
}

TEST_CASE("without proxies, accepted calls run, held ones are cancelled, and the object dies") {
  struct Witness : Log {
    explicit Witness(Promise<std::thread::id> promise) : died_on(std::move(promise)) {}
    Witness(const Witness&) = delete;
    Witness& operator=(const Witness&) = delete;
    ~Witness() { died_on.set_value(std::this_thread::get_id()); }
    Promise<std::thread::id> died_on;
  };
  Scheduler scheduler;
  Promise<std::thread::id> promise;
  const auto died_on = promise.future();
  auto log = make_active<Witness>(scheduler, std::move(promise));
  const auto weak = log.weak();
  const Gate gate;
  gate.occupy(log);
  const auto opens = log.call(with(when(&Log::is_open)), &Log::set_open, false);
  const auto never_opens = log.call(with(when(&Log::is_open)), &Log::add, 1);
  log.post(with(after(5ms)), &Log::set_open, true);
  const auto worker = log.call([](Log&) { return std::this_thread::get_id(); });
  CHECK(weak.lock());
  log = {};
  CHECK(!weak.lock());
  gate.open();
  CHECK(died_on.get() == worker.get());
  CHECK(opens.state() == FutureState::succeeded);
  CHECK(never_opens.state() == FutureState::cancelled);
}

TEST_CASE("a weak proxy races safely with the last proxy") {
  Scheduler scheduler{2};
  for (int round = 0; round < 500; ++round) {
    Life life;
    auto log = make_active<Log>(scheduler, life.token());
    std::thread user{[weak = log.weak()] {
      for (int i = 0; i < 20; ++i) {
        if (const auto strong = weak.lock()) strong->post(&Log::add, i);
      }
    }};
    log = {};
    user.join();
    scheduler.wait_idle();
    REQUIRE(life.over());
  }
}

TEST_CASE("bad arguments and empty handles are named") {
  CHECK(contains(thrown_by([] { const Scheduler none{0}; }), "workers must be from 1"));
  CHECK_THROWS_AS(ObjectOptions{}.capacity(0), std::invalid_argument);
  CHECK_THROWS_AS(retry(0, 1ms), std::invalid_argument);
  CHECK_THROWS_AS(PriorityWithAging{0}, std::invalid_argument);
  CHECK_THROWS_AS(SortStrategy{std::function<bool(MessageInfo, MessageInfo)>{}},
                  std::invalid_argument);
  CHECK_THROWS_AS(when(static_cast<bool (Log::*)() const>(nullptr)), std::invalid_argument);
  CHECK(thrown_by([] { Proxy<Log>{}.post(&Log::add, 1); }) == "activo::Proxy: the handle is empty");
  CHECK_THROWS_AS(Future<int>{}.get(), std::logic_error);
  CHECK_THROWS_AS(Task<int>{}.cancel(), std::logic_error);
  CHECK(!WeakProxy<Log>{}.lock());
}

namespace {
struct Phone {
  int call(int number) const { return number; }
};
struct PhoneProxy : Proxy<Phone> {
  ACTIVO_METHOD(call)
};
}  // namespace

TEST_CASE("a named method may be called call, and a proxy may move into its own message") {
  Scheduler scheduler;
  Proxy<Phone> phone = make_active<Phone>(scheduler);
  CHECK(PhoneProxy{phone}.call(7).get() == 7);
  const Proxy<Phone>& same = phone;
  const auto moved = same.call([](Phone&, const Proxy<Phone>&) { return 1; }, std::move(phone));
  CHECK(moved.get() == 1);
}
