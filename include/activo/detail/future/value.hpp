// A future's state with room for its value, and the rules for reading that.
#pragma once

#include <array>
#include <new>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "activo/detail/base/block_pool.hpp"
#include "activo/detail/future/state.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// std::is_copy_constructible is true of any standard container, so look at the elements too.
template <class T, class = void>
struct IsCopyable : std::is_copy_constructible<T> {};
template <class T>
struct IsCopyable<T, std::enable_if_t<!std::is_same_v<typename T::value_type, T>,
                                      std::void_t<typename T::allocator_type>>>
    : std::conjunction<std::is_copy_constructible<T>, IsCopyable<typename T::value_type>> {};
template <class A, class B>
struct IsCopyable<std::pair<A, B>> : std::conjunction<IsCopyable<A>, IsCopyable<B>> {};
template <class... Ts>
struct IsCopyable<std::tuple<Ts...>> : std::conjunction<IsCopyable<Ts>...> {};
template <class... Ts>
struct IsCopyable<std::variant<Ts...>> : std::conjunction<IsCopyable<Ts>...> {};
template <class T>
struct IsCopyable<std::optional<T>> : IsCopyable<T> {};
template <class T, std::size_t N>
struct IsCopyable<std::array<T, N>> : IsCopyable<T> {};

// T, or std::monostate where T is void.
template <class T>
using Stored = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

[[noreturn]] inline void throw_taken() {
  throw std::logic_error("activo::Future: the value has been taken");
}

template <class T>
class Value : public State {
 public:
  // Stores what `make(args...)` returns, or what it throws, and returns the status to end in.
  template <class Make, class... Args>
  FutureState store(Make&& make, Args&... args) noexcept {
    try {
      if constexpr (std::is_void_v<decltype(make(args...))>) {
        make(args...);
      } else {
        ::new (static_cast<void*>(std::addressof(value_))) Stored<T>(make(args...));
      }
      return FutureState::succeeded;
    } catch (...) {
      return store_caught();
    }
  }

  // Stores the outcome of `source`, and returns the status to end in. `source` must have ended, and
  // the caller must have a handle to it.
  FutureState store_from(Value& source) noexcept {
    if (source.status() != FutureState::succeeded) return copy_error(source);
    return store([&] { return source.copy_or_take(); });
  }

  bool value_is_taken() noexcept { return is_taken() && original().is_taken(); }

  // read(), take() and copy_or_take() are for a state that has succeeded.
  const Stored<T>& read() {
    if (!is_taken()) return value_;
    if (original().is_taken()) throw_taken();
    return original().value_;
  }

  Stored<T>&& take() {
    if (!original().mark_taken()) throw_taken();
    return std::move(original().value_);
  }

  Stored<T> copy_or_take() {
    if (is_last_handle() && !is_taken()) {
      // A trivial move leaves the value as it was, so it can be read again.
      if constexpr (!std::is_trivially_move_constructible_v<Stored<T>>) mark_taken();
      return std::move(value_);
    }
    if constexpr (IsCopyable<Stored<T>>::value) {
      return read();
    } else {
      return take();
    }
  }

 protected:
  explicit Value(Pin pin = Pin::none, const FutureCode& table = future_code) noexcept
      : State(pin, table, std::is_trivially_destructible_v<Stored<T>>) {}
  ~Value() override {}  // NOLINT(modernize-use-equals-default): the union would delete that.

  // The state that stores the value. That is this state, except for a run of a task that shares the
  // value of an earlier run. Such a run is marked as taken, so that read() looks here.
  virtual Value& original() noexcept { return *this; }

  void destroy_value() noexcept override {
    if constexpr (!std::is_void_v<T>) value_.~T();
  }

 private:
  union {
    Stored<T> value_;
  };
};

// A state that has no work of its own.
template <class T>
class PlainValue final : public Value<T>, public Pooled<PlainValue<T>> {};

// Ends a state with `error`, unless the state has been claimed. Returns whether it ended the state.
inline bool fail(State& state, std::exception_ptr error, Place blamed = {}) noexcept {
  if (!state.claim_to_end()) return false;
  const FutureState status = state.store_error(std::exchange(error, nullptr), blamed);
  state.end(status);
  return true;
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
