// Futures for Asio's operations, and Asio's operations for futures.
//
// It is for Boost.Asio if that has been included before, if ACTIVO_BOOST_ASIO is defined, or if
// standalone Asio is not installed. Otherwise it is for standalone Asio.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>

#include "activo/detail/features/asio_get.hpp"
#include "activo/detail/features/asio_operation.hpp"
#include "activo/future.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
inline namespace ACTIVO_DETAIL_ASIO_KIND {

/// A completion token: `socket.async_read_some(buffer, activo::as_future)` starts the operation and
/// returns its Future. An error code becomes the failure, as a system_error, and several results
/// become a std::tuple. cancel() asks Asio to cancel, and the future ends when the operation has.
inline constexpr struct AsFuture {
  // Only the other kind of Asio would take the token for a handler.
  template <class... Results>
  void operator()(Results&&... /*results*/) const {
    static_assert(sizeof(std::tuple<Results...>*) == 0,
                  "activo: for Boost.Asio, include it before <activo/asio.hpp> or define "
                  "ACTIVO_BOOST_ASIO, and use one kind of Asio in a file");
  }
} as_future;

/// An asynchronous operation that completes when `future` has ended, with a std::exception_ptr and
/// the value, if there is one. It completes on the handler's executor, which it keeps from running
/// out of work. A terminal cancellation cancels the future, unless that has another continuation.
template <class T, class Token>
auto async_get(Future<T> future, Token&& token) {
  constexpr bool fits = std::is_default_constructible_v<detail::Stored<T>>;
  static_assert(
      fits,
      "activo: async_get has to pass a value beside a failure, so the future's type needs "
      "a default constructor, as a std::optional has");
  if constexpr (fits) {
    const auto start = [](auto handler, detail::Ref<detail::State> source) {
      detail::AsioGet<T, decltype(handler)>::start(std::move(source), std::move(handler));
    };
    detail::Ref<detail::State> source = std::move(detail::Access::inside(future));
    return detail::net::async_initiate<Token, typename detail::GetSignature<T>::Type>(
        start, token, std::move(source));
  }
}

}  // namespace ACTIVO_DETAIL_ASIO_KIND

}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo

template <class Returned, class... Results>
class ACTIVO_DETAIL_ASIO::async_result<activo::AsFuture, Returned(Results...)>
    : public activo::detail::StartAsFuture<Results...> {};
