// <activo/asio.hpp> on real loopback sockets. It is compiled for standalone Asio and for
// Boost.Asio.
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include <activo/asio.hpp>

#include "support/any_scheduler.hpp"

#ifdef ACTIVO_BOOST_ASIO
#include <boost/asio.hpp>
namespace asio = boost::asio;
using boost::system::system_error;
#else
#include <asio.hpp>
using std::system_error;
#endif

#ifdef __cpp_impl_coroutine
#include <activo/coroutine.hpp>
#endif

namespace on_asio {

using asio::ip::tcp;

// A connected pair of sockets, and a thread for their io_context.
struct Link {
  Link() {
    tcp::acceptor acceptor{io, {asio::ip::address_v4::loopback(), 0}};
    const Future<tcp::socket> accepted = acceptor.async_accept(as_future);
    client.async_connect(acceptor.local_endpoint(), as_future).get();
    server = accepted.take();
  }
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { stop(); }

  void stop() {
    io.stop();
    if (thread.joinable()) thread.join();
  }

  // Returns once the handlers that are due have run.
  void settle() { asio::post(io, as_future).get(); }

  void say(const std::string& text) { asio::write(client, asio::buffer(text)); }
  Future<std::size_t> read() { return server.async_read_some(asio::buffer(bytes), as_future); }

  asio::io_context io;
  asio::executor_work_guard<asio::io_context::executor_type> work = asio::make_work_guard(io);
  std::thread thread{[this] { io.run(); }};
  tcp::socket client{io};
  tcp::socket server{io};
  std::array<char, 64> bytes{};
};

struct Linked : Link, AnyScheduler {};

template <class T>
bool failed_with_code(const Future<T>& future, int code) {
  try {
    future.get();
  } catch (const system_error& error) {
    return error.code().value() == code;
  }
  return false;
}

TEST_CASE_METHOD(Linked, "as_future gives an operation's result to an object") {
  const auto log = make_active<Log>(scheduler);
  const auto call = log.call([&](Log&) {
    return read().then(log, [](Log& own, std::size_t size) { own.add(static_cast<int>(size)); });
  });
  say("hello");
  result(call);
  CHECK(items_of(log) == Ints{5});
  CHECK(std::string(bytes.data(), 5) == "hello");
}

TEST_CASE_METHOD(Link, "as_future makes an error code the failure") {
  const auto pending = read();
  SECTION("of the peer") {
    client.close();
    CHECK(failed_with_code(pending, asio::error::eof));
  }
  SECTION("of a cancel that was not the future's") {
    server.cancel();
    CHECK(failed_with_code(pending, asio::error::operation_aborted));
  }
}

TEST_CASE_METHOD(Link, "as_future takes any operation's results") {
  const auto two = [](auto handler) { handler(1, std::string{"two"}); };
  const auto thrown = [](auto handler) { handler(boom(), 0); };
  using Token = const AsFuture&;
  CHECK(asio::async_initiate<Token, void(int, std::string)>(two, as_future).get() ==
        std::tuple{1, "two"});
  CHECK(text_of(asio::async_initiate<Token, void(std::exception_ptr, int)>(thrown, as_future)
                    .error()) == "boom");
}

TEST_CASE_METHOD(Linked, "a cancel reaches Asio, and the socket can be used again") {
  std::string line;
  const auto pending =
      GENERATE(true, false)
          ? read()
          : asio::async_read_until(server, asio::dynamic_buffer(line), '\n', as_future);
  SECTION("directly") { CHECK(!pending.cancel()); }
  SECTION("from a time limit") {
    CHECK(failed_with<Timeout>(ended(pending.within(scheduler, 1ms))));
  }
  CHECK(is_cancelled(ended(pending)));
  say("x");
  CHECK(read().get() == 1);
}

TEST_CASE_METHOD(Link, "a cancel that races with the data loses none of it") {
  for (int i = 0; i < 300; ++i) {
    const auto pending = read();
    say("x");
    pending.cancel();
    pending.wait();
    REQUIRE((is_cancelled(pending) ? read() : pending).get() == 1);
  }
}

TEST_CASE("an operation whose io_context is destroyed ends as cancelled") {
  auto link = std::make_unique<Link>();
  const auto pending = link->read();
  link->stop();
  if (GENERATE(true, false)) pending.cancel();
  link.reset();
  CHECK(is_cancelled(pending));
  CHECK(!pending.cancel());
}

TEST_CASE_METHOD(Linked, "finally keeps a buffer for as long as Asio may use it") {
  stop();
  Life life;
  const auto call = make_active<Log>(scheduler).call(
      [&](Log&) { return read().finally([token = life.token()] {}); });
  scheduler.wait_idle();
  call.cancel();
  scheduler.shutdown();
  CHECK(!life.over());
  io.restart();
  io.poll();
  CHECK(life.over());
  CHECK(is_cancelled(call));
}

TEST_CASE("async_get completes on the handler's executor, and keeps it running") {
  asio::io_context io;
  const auto strand = asio::make_strand(io);
  const Promise<std::unique_ptr<int>> promise;
  int got = 0;
  async_get(promise.future(), asio::bind_executor(strand, [&](const std::exception_ptr& error,
                                                              std::unique_ptr<int> value) {
              got = !error && strand.running_in_this_thread() ? *value : -1;
            }));
  io.poll();
  CHECK(!io.stopped());
  std::thread setter{[&] { promise.set_value(std::make_unique<int>(7)); }};
  io.run();
  setter.join();
  CHECK(got == 7);
}

TEST_CASE("async_get hands over a failure, and never completes at once") {
  asio::io_context io;
  Scheduler scheduler;
  const Errors errors{scheduler};
  std::string said;
  Future<void> failed = make_active<Log>(scheduler).call(&Log::fail);
  failed.wait();
  async_get(std::move(failed), asio::bind_executor(io, [&](const std::exception_ptr& error) {
              said = text_of(error);
            }));
  CHECK(said.empty());
  io.run();
  CHECK(said == "boom");
  CHECK(errors.texts().empty());
  CHECK_THROWS_AS(async_get(Future<void>{}, [](const std::exception_ptr&) {}), std::logic_error);
}

TEST_CASE("Asio's cancel reaches the future of async_get, unless another needs that") {
  const bool is_shared = GENERATE(true, false);
  asio::io_context io;
  asio::cancellation_signal signal;
  const Promise<int> promise;
  if (is_shared) promise.future().then([](int) {});
  std::string said;
  const auto note = [&](const std::exception_ptr& error, int) { said = text_of(error); };
  async_get(promise.future(),
            asio::bind_cancellation_slot(signal.slot(), asio::bind_executor(io, note)));
  signal.emit(asio::cancellation_type::total);
  CHECK(!promise.future().ready());
  signal.emit(asio::cancellation_type::terminal);
  io.run();
  CHECK(said == Cancelled{}.what());
  CHECK(!signal.slot().has_handler());
  CHECK(promise.set_value(1) == is_shared);
}

#ifdef __cpp_impl_coroutine

// Its buffer is in its frame, where AddressSanitizer sees any late use.
Future<std::string> read_into_frame(tcp::socket& socket) {
  std::array<char, 64> bytes{};
  const std::size_t size = co_await socket.async_read_some(asio::buffer(bytes), as_future);
  co_return std::string(bytes.data(), size);
}

TEST_CASE_METHOD(Linked, "a coroutine's frame outlasts the operation that it awaits") {
  const bool is_first_wait = GENERATE(true, false);
  const bool is_in_pool = GENERATE(true, false);
  stop();
  Life life;
  const auto log = make_active<Log>(scheduler);
  const auto pool = make_pool<Log>(scheduler, 1);
  const auto read_into = [&](std::array<char, 64>& lent) -> Future<std::size_t> {
    co_return co_await server.async_read_some(asio::buffer(lent), as_future);
  };
  const bool is_nested = GENERATE(true, false);
  const auto body = [&](Log&) -> Future<std::size_t> {
    const Life::Token frame = life.token();
    std::array<char, 64> own{};
    if (!is_first_wait) co_await scheduler.timer(0s);
    if (is_nested) co_return co_await read_into(own);
    co_return co_await server.async_read_some(asio::buffer(own), as_future);
  };
  const auto call = is_in_pool ? pool.call(body) : log.call(body);
  if (GENERATE(true, false)) scheduler.wait_idle();
  const auto close = [&](Shutdown how) { is_in_pool ? pool.shutdown(how) : log.shutdown(how); };
  SECTION("in its object's drain") { close(Shutdown::drain); }
  SECTION("in its scheduler's drain") { scheduler.shutdown(); }
  SECTION("in a cancel") { scheduler.wait_idle(), call.cancel(); }
  SECTION("in its object's cancel") { scheduler.wait_idle(), close(Shutdown::cancel); }
  SECTION("in its scheduler's cancel") {
    scheduler.wait_idle(), scheduler.shutdown(Shutdown::cancel);
  }
  scheduler.wait_idle();
  CHECK(!life.over());
  io.restart();
  io.poll();
  CHECK(is_cancelled(ended(call)));
  CHECK(life.over());
}

TEST_CASE_METHOD(Linked, "an object's drain cancels a read, and the coroutine can then clean up") {
  const auto audit = make_active<Log>(scheduler);
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.max_in_flight(1));
  log.post([&](Log&) -> Future<void> {
    try {
      co_await read_into_frame(server);
    } catch (const Cancelled&) {  // The clean-up follows.
    }
    co_await audit.call(&Log::add, 1);
    try {
      co_await asio::async_write(server, asio::buffer("bye", 3), as_future);
    } catch (const Cancelled&) {  // It has been written nonetheless.
    }
    co_await audit.call(&Log::add, 2);
  });
  log.post([&](Log&) { return audit.call(&Log::add, 3); });
  scheduler.wait_idle();
  result(log.shutdown());
  CHECK(items_of(audit) == Ints{1, 2, 3});
  CHECK(asio::read(client, asio::buffer(bytes, 3)) == 3);
}

TEST_CASE_METHOD(Linked, "an object's shutdown waits while the call that it awaits ends a read") {
  Life life;
  Scheduler elsewhere;
  const Promise<void> unset;
  const auto reader = make_active<Log>(elsewhere);
  const auto log = make_active<Log>(scheduler);
  const auto call = log.call([&](Log&) -> Future<void> {
    const Life::Token frame = life.token();
    co_await reader.call([&](Log& own) -> Future<void> {
      for (int i = 0; i < 3; ++i) {
        try {
          if (i < 2) co_await read_into_frame(server);
          if (i == 2) co_await unset.future();
        } catch (const Cancelled&) {
          own.add(life.over() ? 0 : 1);
        }
      }
    });
  });
  scheduler.wait_idle();
  elsewhere.wait_idle();
  result(log.shutdown(GENERATE(Shutdown::drain, Shutdown::cancel)));
  CHECK(call.ready());
  CHECK(reader.call(&Log::all).get() == Ints{1, 1, 1});
}

TEST_CASE_METHOD(Linked, "a cancelled read that never lands keeps no scheduler from stopping") {
  stop();
  const auto log = make_active<Log>(scheduler, ObjectOptions{}.max_in_flight(1));
  const auto reading = log.call([&](Log&) { return read_into_frame(server); });
  const auto behind = log.call(&Log::all);
  scheduler.shutdown();
  CHECK(is_cancelled(behind));
  io.restart();
  io.poll();
  CHECK(is_cancelled(reading));
}

TEST_CASE_METHOD(Linked, "a peer that always has data keeps no coroutine from being stopped") {
  stop();
  say(std::string(1000, 'x'));
  const bool is_nested = GENERATE(true, false);
  const auto log = make_active<Log>(scheduler);
  const auto read_one = [&]() -> Future<void> {
    co_await server.async_read_some(asio::buffer(bytes, 1), as_future);
  };
  int reads = 0;
  const auto call = log.call([&](Log&) -> Future<void> {
    for (;; ++reads) {
      if (is_nested) co_await read_one();
      if (!is_nested) co_await server.async_read_some(asio::buffer(bytes, 1), as_future);
    }
  });
  scheduler.wait_idle();
  int may_win = 1;
  SECTION("by a cancel") { call.cancel(); }
  SECTION("by its object's drain") { log.shutdown(); }
  SECTION("by its scheduler's drain") { scheduler.shutdown(), may_win = 0; }
  while (scheduler.wait_idle(), !call.ready()) io.restart(), io.poll();
  CHECK(is_cancelled(call));
  CHECK(reads == may_win);
}

#if defined(ASIO_HAS_CO_AWAIT) || defined(BOOST_ASIO_HAS_CO_AWAIT)
TEST_CASE_METHOD(Link, "a cancel passes from activo through Asio's coroutine and back") {
  const Promise<int> promise;
  const auto relay = [&]() -> asio::awaitable<int> {
    co_return 1 + co_await async_get(promise.future(), asio::use_awaitable);
  };
  const Future<int> outer = asio::co_spawn(io, relay, as_future);
  settle();
  SECTION("unless it is not cancelled") {
    promise.set_value(1);
    CHECK(outer.get() == 2);
  }
  SECTION("if it is") {
    outer.cancel();
    outer.wait();
    CHECK(is_cancelled(outer));
    CHECK(is_cancelled(promise.future()));
  }
}
#endif

#endif

}  // namespace on_asio
