// Threads that do not talk to each other must write to no common cache line. Counting the writes
// shows that on a machine with few cores, where no timing could.
#include <algorithm>
#include <cstdio>
#include <future>
#include <optional>

#include "support/support.hpp"

namespace {

using sharing::Ledger;
using sharing::Line;

constexpr long messages = 400000;

// Holds threads, unknown to the library, until all have come. Counting starts as they leave.
class StartingLine {
 public:
  explicit StartingLine(int threads) : missing_(threads) { sharing::ledgers.clear(); }

  void wait() {
    if (--missing_ == 0) sharing::counting = true, signal_.set_value();
    std::shared_future<void>{started_}.wait();
  }

 private:
  std::atomic<int> missing_;
  std::promise<void> signal_;
  std::shared_future<void> started_ = signal_.get_future().share();
};

// Whether more than a quarter of the workers, or of the outsiders, write to `line` regularly. That
// is at least a quarter of an even share, so a thief's visits do not make a worker's own line
// common.
bool is_common(Line line, long writes, int threads_of_a_kind) {
  int workers = 0;
  int outsiders = 0;
  for (const Ledger& ledger : sharing::ledgers) {
    const auto found = ledger.writes.find(line);
    if (found == ledger.writes.end()) continue;
    if (found->second * 4 * static_cast<long>(sharing::ledgers.size()) < writes) continue;
    ++(ledger.is_outsider ? outsiders : workers);
  }
  return 4 * std::max(workers, outsiders) > threads_of_a_kind;
}

struct Player {
  void hit(long left) {
    ++hits;
    if (left > 1) partner->post(&Player::hit, left - 1);
  }

  const Proxy<Player>* partner = nullptr;
  long hits = 0;
};

// Prints and returns the writes to common lines for each message. Left out are the messages and the
// objects themselves. Each has one user at a time, but passes from thread to thread: a message as
// its memory is recycled, and an object whenever its worker has lost its core for a while.
double common_writes(const char* workload, int workers, const std::vector<Proxy<Player>>& players,
                     long sent) {
  std::unordered_map<Line, long> totals;
  for (const Ledger& ledger : sharing::ledgers) {
    for (const auto& [line, writes] : ledger.writes) totals[line] += writes;
  }
  for (const Ledger& ledger : sharing::ledgers) {
    for (const Line line : ledger.built) totals.erase(line);
  }
  for (const auto& player : players) {
    const auto* const object = &detail::Access::inside(player).object();
    for (Line line = sharing::line_of(object); line <= sharing::line_of(object + 1); ++line)
      totals.erase(line);
  }
  double all = 0;
  double common = 0;

  for (const auto& [line, writes] : totals) {
    const double each = static_cast<double>(writes) / static_cast<double>(sent);
    all += each;
    if (is_common(line, writes, workers)) common += each;
  }
  std::printf("%s, %d workers: %.4f writes a message to common lines\n", workload, workers, common);
  CHECK(all > 0.5);  // Otherwise the seam has counted nothing.
  return common;
}

long hits_of(const std::vector<Proxy<Player>>& players) {
  long hits = 0;
  for (const auto& player : players) hits += player.call([](Player& p) { return p.hits; }).get();
  return hits;
}

std::vector<Proxy<Player>> make_players(Scheduler& scheduler, int count) {
  std::vector<Proxy<Player>> players(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < players.size(); ++i) {
    players[i] = make_active<Player>(scheduler, Player{players.data() + (i ^ 1U)});
  }
  return players;
}

}  // namespace

TEST_CASE("independent conversations write to no common cache line") {
  const int workers = GENERATE(16, 64);
  constexpr int pairs_each = 3;
  const long hops = messages / workers / pairs_each;
  StartingLine start{workers};
  Scheduler scheduler{static_cast<std::size_t>(workers)};
  const auto players = make_players(scheduler, 2 * pairs_each * workers);
  // Each worker takes one of these calls, since none returns before all have begun.
  for (int worker = 0; worker < workers; ++worker) {
    make_active<int>(scheduler).post([&, worker](int&) {
      start.wait();
      for (int pair = worker * pairs_each; pair < (worker + 1) * pairs_each; ++pair) {
        players[2 * static_cast<std::size_t>(pair)].post(&Player::hit, hops);
      }
    });
  }
  scheduler.wait_idle();
  sharing::counting = false;
  const long sent = hits_of(players);
  scheduler.shutdown();
  CHECK(sent == hops * workers * pairs_each);
  CHECK(common_writes("Conversations", workers, players, sent) < 0.05);
}

TEST_CASE("independent outside senders write to no common cache line") {
  const int workers = GENERATE(16, 64);
  const long each = messages / workers;
  StartingLine start{workers};
  Scheduler scheduler{static_cast<std::size_t>(workers)};
  const auto players = make_players(scheduler, workers);
  on_threads(workers, [&](int sender) {
    sharing::own_ledger().is_outsider = true;
    start.wait();
    for (long i = 0; i < each; ++i) players[static_cast<std::size_t>(sender)].post(&Player::hit, 1);
  });
  scheduler.wait_idle();
  sharing::counting = false;
  const long sent = hits_of(players);
  scheduler.shutdown();
  CHECK(sent == each * workers);
  CHECK(common_writes("Outside senders", workers, players, sent) < 0.05);
}

TEST_CASE("a manual scheduler makes other threads' waits take no common lock") {
  constexpr int threads = 16;
  constexpr long waits = 100;
  std::optional<Scheduler> driven{std::in_place, manual};
  driven->run_one();
  if (GENERATE(false, true)) driven.reset();
  StartingLine start{threads};
  on_threads(threads, [&](int) {
    sharing::own_ledger().is_outsider = true;
    Scheduler own;
    const auto log = make_active<Log>(own);
    start.wait();
    for (long i = 0; i < waits; ++i) log.call(with(after(200us)), &Log::is_open).get();
  });
  sharing::counting = false;

  // Waiters share a few dozen conditions by chance, so some threads may meet, but never most.
  std::unordered_map<Line, int> regulars;
  int most = 0;
  for (const Ledger& ledger : sharing::ledgers) {
    for (const auto& [line, writes] : ledger.writes) {
      if (ledger.is_outsider && writes >= waits / 4) most = std::max(most, ++regulars[line]);
    }
  }
  CHECK(most > 0);
  CHECK(most <= threads * 3 / 4);
}
