// An operation of Asio's as a future, for activo::as_future.
//
// Asio uses the operation's buffers until it has called or destroyed the handler. So the future
// ends only then, and a cancel() does no more than ask Asio to hurry.
#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "activo/detail/features/asio_names.hpp"
#include "activo/detail/future/producer.hpp"
#include "activo/detail/seams/flight.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {
inline namespace ACTIVO_DETAIL_ASIO_KIND {

// The value that a handler's arguments make, after any error.
template <class... Results>
struct Packed {
  using Type = std::tuple<Results...>;
};
template <class Result>
struct Packed<Result> {
  using Type = Result;
};
template <>
struct Packed<> {
  using Type = void;
};

template <class... Results>
struct ValueOfHandler : Packed<Results...> {};
template <class... Results>
struct ValueOfHandler<ErrorCode, Results...> : Packed<Results...> {};
template <class... Results>
struct ValueOfHandler<std::exception_ptr, Results...> : Packed<Results...> {};

// The executor of the socket or timer. A cancel is safe only there.
struct NoExecutor {};
template <class Initiation>
auto executor_of(const Initiation& initiation, int /*preferred*/)
    -> decltype(initiation.get_executor()) {
  return initiation.get_executor();
}
template <class Initiation>
NoExecutor executor_of(const Initiation& /*initiation*/, long /*otherwise*/) {
  return {};
}

template <class T, class Executor>
class AsioOperation final : public Value<T>, public Pooled<AsioOperation<T, Executor>> {
 public:
  // What Asio calls, or destroys if its io_context goes first.
  class Handler {
   public:
    using cancellation_slot_type = net::cancellation_slot;

    explicit Handler(Ref<AsioOperation> operation) noexcept : operation_(std::move(operation)) {}
    Handler(Handler&&) noexcept = default;
    Handler& operator=(Handler&&) = delete;
    ~Handler() {
      if (operation_) finish([](AsioOperation&) { return FutureState::cancelled; });
    }

    cancellation_slot_type get_cancellation_slot() const noexcept {
      return operation_ ? operation_->signal_.slot() : cancellation_slot_type{};
    }

    template <class... Results>
    void operator()(Results&&... results) {
      finish([&](AsioOperation& self) {
        return self.store_outcome(std::forward<Results>(results)...);
      });
    }

   private:
    // The handle goes first, so that the outcome is destroyed with the futures and not here.
    template <class Store>
    void finish(Store store) noexcept {
      AsioOperation& self = *operation_;
      const FutureState status = self.close() ? store(self) : FutureState::cancelled;
      self.pin();
      operation_ = {};
      self.end(status, State::Pin::one);
    }

    Ref<AsioOperation> operation_;
  };

  explicit AsioOperation(Executor executor) : executor_(std::move(executor)) {
    this->claim_to_run();
  }

 private:
  bool is_pause() const noexcept override { return true; }
  void describe(Obstacle& obstacle, Watch& /*watch*/) override {
    obstacle.kind = this->cancel_requested() ? Obstacle::Kind::errand : Obstacle::Kind::outside;
  }

  bool withdraw() noexcept override { return interrupt(false), false; }

  bool interrupt(bool drops_result) noexcept override try {
    const std::lock_guard lock{mutex_};
    drops_result_ = drops_result_ || drops_result;
    if (!executor_ || this->cancel_requested()) return true;
    this->request_cancel();
    if constexpr (std::is_same_v<Executor, NoExecutor>) {
      emit();
    } else {
      net::post(*executor_, [kept = Pinned{this}] { kept->emit(); });
    }
    return true;
  } catch (...) {
    report_unseen(std::current_exception());
    return true;
  }

  // Once the operation is over, what the slot holds may refer to a socket that is gone.
  void emit() {
    const std::lock_guard lock{mutex_};
    if (executor_) signal_.emit(net::cancellation_type::terminal);
  }

  // Lets go of all that refers to the io_context. Returns whether the result is wanted.
  bool close() noexcept {
    const std::lock_guard lock{mutex_};
    executor_.reset();
    if constexpr (!std::is_same_v<Executor, NoExecutor>) signal_.slot().clear();
    return !drops_result_;
  }

  template <class... Results>
  FutureState store_value(Results&&... results) noexcept {
    return this->store([&] { return T(std::forward<Results>(results)...); });
  }

  FutureState store_outcome() noexcept { return FutureState::succeeded; }

  template <class First, class... Rest>
  FutureState store_outcome(First&& first, Rest&&... rest) noexcept {
    if constexpr (std::is_same_v<std::decay_t<First>, ErrorCode>) {
      return first ? store_code(first) : store_value(std::forward<Rest>(rest)...);
    } else if constexpr (std::is_same_v<std::decay_t<First>, std::exception_ptr>) {
      return first ? store_thrown(std::forward<First>(first))
                   : store_value(std::forward<Rest>(rest)...);
    } else {
      return store_value(std::forward<First>(first), std::forward<Rest>(rest)...);
    }
  }

  FutureState store_code(const ErrorCode& code) noexcept {
    return is_own_cancel(code) ? FutureState::cancelled
                               : this->store_error(make_error<SystemError>(code));
  }

  // A coroutine of Asio's tells of its cancel by an exception.
  FutureState store_thrown(std::exception_ptr error) noexcept {
    try {
      std::rethrow_exception(error);
    } catch (const SystemError& thrown) {
      if (is_own_cancel(thrown.code())) return FutureState::cancelled;
    } catch (...) {  // Any other is the failure.
    }
    return this->store_error(std::exchange(error, nullptr));
  }

  bool is_own_cancel(const ErrorCode& code) const noexcept {
    return this->cancel_requested() && code == net::error::operation_aborted;
  }

  struct Unpin {
    void operator()(AsioOperation* operation) const noexcept { operation->unpin(); }
  };

  // Keeps the memory, but not the outcome.
  struct Pinned : std::unique_ptr<AsioOperation, Unpin> {
    explicit Pinned(AsioOperation* operation) noexcept
        : std::unique_ptr<AsioOperation, Unpin>(operation) {
      operation->pin();
    }
  };

  net::cancellation_signal signal_;
  std::recursive_mutex mutex_;        // Guards the rest. An operation may end from inside emit().
  std::optional<Executor> executor_;  // Empty once the operation is over.
  bool drops_result_ = false;
};

template <class... Results>
struct StartAsFuture {
  using Result = typename ValueOfHandler<std::decay_t<Results>...>::Type;
  using return_type = Future<Result>;

  template <class Initiation, class Token, class... Args>
  static return_type initiate(Initiation&& initiation, Token&& /*token*/, Args&&... args) {
    using Operation = AsioOperation<Result, std::decay_t<decltype(executor_of(initiation, 0))>>;
    Ref<Operation> operation = make_ref<Operation>(executor_of(initiation, 0));
    std::forward<Initiation>(initiation)(typename Operation::Handler{operation},
                                         std::forward<Args>(args)...);
    return future_of<Result>(std::move(operation));
  }
};

}  // namespace ACTIVO_DETAIL_ASIO_KIND

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
