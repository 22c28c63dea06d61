// Asio's nearest equivalents of activo's features: strands on an io_context with one thread.
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <asio.hpp>

#include "features.hpp"

namespace bench::features {
namespace {

using Lane = asio::strand<asio::io_context::executor_type>;

// The executor's own members are faster than the free functions.
template <bool Defers, class Executor, class Handler>
void submit(const Executor& executor, Handler handler) {
  if constexpr (Defers) {
    executor.defer(std::move(handler), std::allocator<void>{});
  } else {
    executor.post(std::move(handler), std::allocator<void>{});
  }
}

// Made on first use, since an io_context that has a timer polls the kernel from then on.
using Timer = std::optional<asio::steady_timer>;

void arm(Timer& timer, asio::io_context& context) {
  if (!timer) timer.emplace(context);
  timer->expires_after(patience);
  timer->async_wait([](asio::error_code error) { check(error == asio::error::operation_aborted); });
}

// Each token has a timer, which all its hops use.
template <bool Defers, bool Expires>
struct StrandRing {
  StrandRing() {
    while (members.size() < ring_size) members.emplace_back(context.get_executor());
  }

  void send(std::size_t to, Timer& timer, long left) {
    if constexpr (Expires) arm(timer, context);
    submit<Defers>(members[to], [this, to, &timer, left] {
      if constexpr (Expires) timer->cancel();
      ++hops;
      if (left > 1) send((to + 1) % ring_size, timer, left - 1);
    });
  }

  asio::io_context context{1};
  std::vector<Lane> members;
  std::vector<Timer> timers{ring_size};
  long hops = 0;
};

template <bool Defers, bool Expires>
Figures strand_ring() {
  StrandRing<Defers, Expires> ring;
  return per_operation(hops_in_all(), [&] {
    for (std::size_t i = 0; i < ring_size; ++i) ring.send(i, ring.timers[i], hops_of_a_token());
    ring.context.run();
    check(ring.hops == hops_in_all());
  });
}

// Each method takes a number, and goes on until the last.
template <bool Defers>
struct StrandClient {
  void by_steps(long number) {
    if (goes_on(number)) submit<Defers>(own, [this, number] { by_steps(number + 1); });
  }
  void by_reply(long number) {
    if (goes_on(number)) request<&StrandClient::by_reply>(servers, number);
  }
  void by_pool(long number) {
    if (goes_on(number)) request<&StrandClient::by_pool>(context.get_executor(), number);
  }
  void by_timer(long number) {
    if (timer) timer->cancel();
    if (!goes_on(number)) return;
    arm(timer, context);
    request<&StrandClient::by_timer>(servers, number);
  }

  template <auto Reply, class Executor>
  void request(const Executor& executor, long number) {
    submit<Defers>(executor, [this, number] {
      submit<Defers>(own, [this, reply = server.serve(number)] { (this->*Reply)(reply); });
    });
  }
#ifdef ASIO_HAS_CO_AWAIT  // Older releases of Asio lack it with clang.
  void by_await(long number) { asio::co_spawn(own, await_all(number), asio::detached); }
  asio::awaitable<long> serve(long number) const { co_return server.serve(number); }
  asio::awaitable<void> await_all(long number) {
    while (goes_on(number))
      number = co_await asio::co_spawn(servers, serve(number), asio::use_awaitable);
  }
#endif
  bool goes_on(long number) {
    reached = number;
    return number < last;
  }

  asio::io_context context{1};
  Lane own{context.get_executor()};
  Lane servers{context.get_executor()};
  Timer timer;
  Server server;
  long last = requests();
  long reached = 0;
};

template <class Asker>
void add_asker(const std::string& name, void (Asker::*method)(long)) {
  add(name, [method] {
    Asker asker;
    return per_operation(requests(), [&] {
      asio::post(asker.own, [&] { (asker.*method)(0); });
      asker.context.run();
      check(asker.reached == requests());
    });
  });
}

template <bool Defers>
void add_equivalents(const std::string& contender) {
  add("feature_post/" + contender, strand_ring<Defers, false>);
  add("feature_timeout/" + contender, strand_ring<Defers, true>);
  add_asker("feature_step/" + contender, &StrandClient<Defers>::by_steps);
  add_asker("feature_then/" + contender, &StrandClient<Defers>::by_reply);
  add_asker("feature_pool/" + contender, &StrandClient<Defers>::by_pool);
  add_asker("feature_within/" + contender, &StrandClient<Defers>::by_timer);
}

const bool added_for_asio = [] {
  add_equivalents<true>("asio");
  add_equivalents<false>("asio_post");
#ifdef ASIO_HAS_CO_AWAIT
  add_asker("feature_await/asio", &StrandClient<true>::by_await);
#endif
  return true;
}();

}  // namespace
}  // namespace bench::features
