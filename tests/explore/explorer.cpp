#include "explore/explorer.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

namespace explorer {
namespace {

constexpr Clock::time_point never = Clock::time_point::max();
constexpr std::uint64_t most_steps = 2'000'000;

struct Actor {
  std::thread thread;
  std::condition_variable given_baton;
  Knowledge knowledge;
  const void* reason = nullptr;  // Null unless it is blocked.
  Clock::time_point limit = never;
  bool woken = false;
  bool ended = false;
};

struct World {
  explicit World(std::uint64_t number) : seed(number), dice(number) {}

  std::uint64_t seed;
  std::mt19937_64 dice;
  // Some faults need many switches, and others one long pause.
  std::uint64_t steps_per_switch = std::uint64_t{2} << dice() % 6;
  Clock::duration step_time = std::chrono::nanoseconds{500U << dice() % 4};
  bool several_cores = dice() % 3 != 0;

  std::array<Actor, most_threads> actors;
  std::size_t count = 1;
  std::mutex passing;  // Guards `baton` against those who wait for it.
  std::size_t baton = 0;
  Clock::time_point time{std::chrono::hours{1}};
  std::uint64_t steps = 0;
  std::uint64_t choices = 0;
  bool giving_way = false;
};

World* world = nullptr;
std::uint64_t runs = 0;

[[noreturn]] void give_up(const char* why) {
  std::fprintf(stderr, "%s. To replay it, set ACTIVO_SEED=%llu\n", why,
               static_cast<unsigned long long>(world->seed));
  std::abort();
}

Actor& me() { return world->actors[world->baton]; }

// One of the threads for which `fits` holds, or `most_threads`.
template <class Fits>
std::size_t pick(Fits fits) {
  std::array<std::size_t, most_threads> found{};
  std::size_t count = 0;
  for (std::size_t i = 0; i < world->count; ++i) {
    if (!world->actors[i].ended && fits(world->actors[i])) found[count++] = i;
  }
  return count == 0 ? most_threads : found[random(count)];
}

bool can_run(const Actor& actor) { return !actor.reason || actor.limit <= world->time; }

std::size_t pick_next() {
  const std::size_t other = pick([](Actor& actor) { return &actor != &me() && can_run(actor); });
  if (other != most_threads) return other;
  if (!me().ended && can_run(me())) return world->baton;
  world->time = never;
  for (const Actor& actor : world->actors) world->time = std::min(world->time, actor.limit);
  // No test sets a timer this far off for it to fire, so one that is reached hides a lost wake-up.
  if (world->time > Clock::time_point{std::chrono::minutes{70}}) give_up("All threads wait");
  return pick(can_run);
}

void await_baton(std::unique_lock<std::mutex>& lock, std::size_t index) {
  world->actors[index].given_baton.wait(lock, [&] { return world->baton == index; });
}

void pass_baton() {
  const std::size_t mine = world->baton;
  const bool leaves = me().ended;
  const std::size_t next = pick_next();
  if (next == mine) return;
  std::unique_lock lock{world->passing};
  world->baton = next;
  lock.unlock();
  world->actors[next].given_baton.notify_one();
  if (leaves) return;
  lock.lock();
  await_baton(lock, mine);
}

}  // namespace

std::uint64_t run(std::uint64_t seed, const std::function<void()>& body) {
  World made{seed};
  world = &made;
  ++runs;
  try {
    body();
  } catch (...) {
    give_up("The test has thrown");
  }
  for (std::size_t i = 1; i < made.count; ++i) {
    join(i);
    made.actors[i].thread.join();
  }
  world = nullptr;
  return made.choices;
}

std::uint64_t epoch() noexcept { return runs; }
std::size_t self() noexcept { return world->baton; }
Knowledge& knowledge() noexcept { return me().knowledge; }
Clock::time_point now() noexcept { return world->time; }
bool has_several_cores() noexcept { return world->several_cores; }

std::uint64_t random(std::uint64_t bound) noexcept {
  const std::uint64_t choice = world->dice() % bound;
  world->choices = world->choices * 1099511628211U + choice;
  return choice;
}

void step() noexcept {
  if (++world->steps > most_steps) give_up("The threads never finish");
  world->time += world->step_time;
  const std::uint64_t odds = std::exchange(world->giving_way, false) ? 2 : world->steps_per_switch;
  if (world->seed >= first_pausing_seed && random(30) == 0) {
    block(&odds, world->time + world->step_time * static_cast<int>(1 + random(400)));
  } else if (random(odds) == 0) {
    pass_baton();
  }
  ++knowledge().of[self()];
}

void give_way() noexcept { world->giving_way = true; }

bool block(const void* reason, Clock::time_point limit) noexcept {
  me().reason = reason;
  me().limit = limit;
  pass_baton();
  me().reason = nullptr;
  me().limit = never;
  return std::exchange(me().woken, false);
}

void wake(const void* reason, bool all) noexcept {
  do {
    const std::size_t sleeper = pick([&](const Actor& actor) { return actor.reason == reason; });
    if (sleeper == most_threads) return;
    world->actors[sleeper].reason = nullptr;
    world->actors[sleeper].woken = true;
  } while (all);
}

std::size_t spawn(std::function<void()> body) {
  step();
  const std::size_t index = world->count++;
  if (index == most_threads) give_up("There are too many threads");
  world->actors[index].knowledge = knowledge();
  world->actors[index].thread = std::thread{[index, body = std::move(body)]() mutable {
    std::unique_lock lock{world->passing};
    await_baton(lock, index);
    lock.unlock();
    std::exchange(body, nullptr)();
    me().ended = true;
    wake(&me(), true);
    pass_baton();
  }};
  return index;
}

void join(std::size_t thread) noexcept {
  while (!world->actors[thread].ended) block(&world->actors[thread]);
  knowledge().learn(world->actors[thread].knowledge);
}

}  // namespace explorer
