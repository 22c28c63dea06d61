// Uses every public name of <activo/asio.hpp>, as the documentation of 0.3.0 describes it. It is
// built once for each kind of Asio.
#include <exception>
#include <string>
#include <system_error>
#include <tuple>
#include <type_traits>

#include <activo/activo.hpp>
#include <activo/asio.hpp>

#ifdef ACTIVO_BOOST_ASIO
#include <boost/asio.hpp>
#else
#include <asio.hpp>
#endif

#include "../0.1.0/check.hpp"

namespace released::v0_3 {
namespace {

#ifdef ACTIVO_BOOST_ASIO
namespace net = boost::asio;
using ErrorCode = boost::system::error_code;
using SystemError = boost::system::system_error;
#else
namespace net = ::asio;
using ErrorCode = std::error_code;
using SystemError = std::system_error;
#endif

static_assert(std::is_same_v<decltype(activo::as_future), const activo::AsFuture>);

// An operation that gives its handler these results.
template <class... Results>
auto async_give(net::io_context& io, Results... results) {
  const auto start = [&io, results...](auto handler) {
    net::post(io, [handler = std::move(handler), results...]() mutable { handler(results...); });
  };
  return net::async_initiate<const activo::AsFuture&, void(Results...)>(start, activo::as_future);
}

void check_as_future() {
  net::io_context io;
  const activo::Future<void> none = async_give(io, ErrorCode{});
  const activo::Future<int> one = async_give(io, ErrorCode{}, 1);
  const activo::Future<std::tuple<int, char>> two = async_give(io, ErrorCode{}, 1, 'c');
  const activo::Future<int> coded = async_give(io, ErrorCode{net::error::eof}, 1);
  const activo::Future<void> thrown = async_give(io, mishap());
  net::steady_timer timer{io, 1000h};
  const activo::Future<void> endless = timer.async_wait(activo::as_future);
  EXPECT(!endless.cancel() && !none.ready());
  io.run();
  EXPECT(none.state() == activo::FutureState::succeeded);
  EXPECT(one.get() == 1 && two.get() == std::tuple{1, 'c'});
  EXPECT(is<SystemError>(coded.error()) && is<Mishap>(thrown.error()));
  EXPECT(endless.state() == activo::FutureState::cancelled);

  const activo::Future<void> orphan = [] {
    net::io_context gone;
    return net::post(gone, activo::as_future);
  }();
  EXPECT(orphan.state() == activo::FutureState::cancelled);
}

void check_async_get() {
  net::io_context io;
  int value = 0;
  const auto keep = [&](const std::exception_ptr& error, int given) { value = error ? -1 : given; };
  activo::async_get(activo::ready_future(7), net::bind_executor(io, keep));
  EXPECT(value == 0);

  const activo::Promise<void> unanswered;
  net::cancellation_signal signal;
  std::exception_ptr outcome;
  const auto note = [&](const std::exception_ptr& error) { outcome = error; };
  activo::async_get(unanswered.future(),
                    net::bind_cancellation_slot(signal.slot(), net::bind_executor(io, note)));
  io.poll();
  EXPECT(value == 7 && !io.stopped());
  signal.emit(net::cancellation_type::terminal);
  io.run();
  EXPECT(is<activo::Cancelled>(outcome) && !unanswered.set_value());
}

}  // namespace
}  // namespace released::v0_3

int main() {
  released::v0_3::check_as_future();
  released::v0_3::check_async_get();
}
