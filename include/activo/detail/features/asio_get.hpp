// A future as an operation of Asio's, for activo::async_get.
#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include "activo/detail/features/asio_names.hpp"
#include "activo/detail/future/producer.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {
inline namespace ACTIVO_DETAIL_ASIO_KIND {

template <class T>
struct GetSignature {
  using Type = void(std::exception_ptr, T);
};
template <>
struct GetSignature<void> {
  using Type = void(std::exception_ptr);
};

// It is a continuation of the future, whose own outcome nobody reads.
template <class T, class Handler>
class AsioGet final : public Value<void>, public Pooled<AsioGet<T, Handler>> {
 public:
  explicit AsioGet(Handler&& handler)
      : work_(net::make_work_guard(net::get_associated_executor(handler))),
        handler_(std::move(handler)) {}

  static void start(Ref<State> source, Handler&& handler) {
    auto slot = net::get_associated_cancellation_slot(handler);
    Ref<AsioGet> made = make_ref<AsioGet>(std::move(handler));
    made->claim_to_end();
    try {
      if (slot.is_connected())
        slot.assign([made](net::cancellation_type kinds) { made->on_cancel(kinds); });
    } catch (...) {
      made->end(FutureState::cancelled);  // A state that has not ended is never freed.
      throw;
    }
    made->follow(made->link_, std::move(source), &on_source);
  }

 private:
  Link* input(std::size_t index) noexcept override { return index == 0 ? &link_ : nullptr; }

  // Work that another continuation needs goes on, and only this wait for it ends. The work may have
  // had effects, so the weaker kinds of cancellation are not for it.
  void on_cancel(net::cancellation_type kinds) noexcept {
    if ((kinds & net::cancellation_type::terminal) == net::cancellation_type::none) return;
    const Ref<AsioGet> kept = Ref<AsioGet>::share(this);
    const Ref<State> source = source_of(link_);
    if (!source || !source->has_links_besides(link_)) return cancel_unless_shared(source, link_);
    if (cut_pending(link_, *source)) complete({});
  }

  static void on_source(Link& link, Ref<State> source) noexcept {
    static_cast<AsioGet&>(*link.owner).complete(std::move(source));
  }

  // A null source stands for a cancelled one.
  void complete(Ref<State> source) noexcept {
    try {
      net::post(work_->get_executor(),
                [handler = std::move(*handler_), source = std::move(source)]() mutable {
                  call(handler, source);
                });
    } catch (...) {
      report_unseen(std::current_exception());
    }
    handler_.reset();
    work_.reset();
    end(FutureState::succeeded);
  }

  static void call(Handler& handler, Ref<State>& source) {
    net::get_associated_cancellation_slot(handler).clear();
    std::exception_ptr error = source ? source->code().error(*source) : make_error<Cancelled>();
    std::optional<Stored<T>> value;
    try {
      if (!error) value.emplace(static_cast<Value<T>&>(*source).copy_or_take());
    } catch (...) {
      error = std::current_exception();
    }
    source = {};
    if constexpr (std::is_void_v<T>) {
      std::move(handler)(std::move(error));
    } else {
      std::move(handler)(std::move(error), value ? std::move(*value) : T{});
    }
  }

  // Both are for the thread that has fired or cut the link.
  std::optional<net::executor_work_guard<net::associated_executor_t<Handler>>> work_;
  std::optional<Handler> handler_;
  Link link_;
};

}  // namespace ACTIVO_DETAIL_ASIO_KIND

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
