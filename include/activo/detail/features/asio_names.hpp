// Chooses between standalone Asio and Boost.Asio, for <activo/asio.hpp>.
#pragma once

#include <system_error>

#include "activo/detail/export.hpp"

#if defined(ACTIVO_BOOST_ASIO) || defined(BOOST_ASIO_DETAIL_CONFIG_HPP) || \
    !__has_include(<asio/version.hpp>)
#if !__has_include(<boost/asio/cancellation_signal.hpp>)
#error "activo: <activo/asio.hpp> needs Asio 1.20 or later, or Boost 1.77 or later"
#endif
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/system/system_error.hpp>
#define ACTIVO_DETAIL_ASIO boost::asio
#define ACTIVO_DETAIL_ASIO_ERRORS boost::system
#define ACTIVO_DETAIL_ASIO_KIND with_boost
#else
#if !__has_include(<asio/cancellation_signal.hpp>)
#error "activo: <activo/asio.hpp> needs Asio 1.20 or later, or Boost 1.77 or later"
#endif
#include <asio/associated_cancellation_slot.hpp>
#include <asio/async_result.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/error.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#define ACTIVO_DETAIL_ASIO asio
#define ACTIVO_DETAIL_ASIO_ERRORS std
#define ACTIVO_DETAIL_ASIO_KIND with_standalone
#endif

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {
// Its name differs with the kind of Asio, so that one program can have both.
inline namespace ACTIVO_DETAIL_ASIO_KIND {

namespace net = ::ACTIVO_DETAIL_ASIO;
using ErrorCode = ::ACTIVO_DETAIL_ASIO_ERRORS::error_code;
using SystemError = ::ACTIVO_DETAIL_ASIO_ERRORS::system_error;

}  // namespace ACTIVO_DETAIL_ASIO_KIND
}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
