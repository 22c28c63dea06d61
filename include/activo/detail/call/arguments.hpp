// A callable with its arguments, stored until its turn comes.
#pragma once

#include <cstddef>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "activo/detail/future/temporaries.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// How one argument is stored. A method that runs once gets pass(), which may move the argument. A
// periodic call gets lend(), which leaves the argument for the next tick.
template <class Arg>
struct Kept {
  using Passed = Arg&&;
  template <class Given>
  Kept(std::in_place_t /*unused*/, Given&& given) : value(std::forward<Given>(given)) {}
  Passed pass() noexcept { return std::move(value); }
  const Arg& lend() const noexcept { return value; }
  Arg value;
};

template <class Target>
struct Kept<std::reference_wrapper<Target>> {
  using Passed = Target&;
  Kept(std::in_place_t /*unused*/, Target& given) noexcept : target(given) {}
  Passed pass() noexcept { return target; }
  Passed lend() const noexcept { return target; }
  Target& target;
};

template <>
struct Kept<std::string_view> {
  using Passed = std::string_view;
  Kept(std::in_place_t /*unused*/, std::string_view given) : text(given) {}
  Passed pass() const noexcept { return text; }
  Passed lend() const noexcept { return text; }
  std::string text;
};

// A copy of a C string, for a method that accepts a std::string in its place.
struct KeptText {
  using Passed = std::string&&;
  KeptText(std::in_place_t /*unused*/, const char* given) {
    if (!given) throw std::invalid_argument("activo: a null char pointer was passed for a string");
    text = given;
  }
  Passed pass() noexcept { return std::move(text); }
  const std::string& lend() const noexcept { return text; }
  std::string text;
};

template <class Arg>
inline constexpr bool is_c_string = std::is_same_v<Arg, char*> || std::is_same_v<Arg, const char*>;

// Decides how each argument is stored for a call of F on a T. `Bound` holds the callable and the
// stored arguments.
template <class T, class F, class Indices, class... Args>
struct Binding;

template <class T, class F, std::size_t... Is, class... Args>
struct Binding<T, F, std::index_sequence<Is...>, Args...> {
  template <std::size_t At, class Arg>
  static constexpr bool copies_text() {
    if constexpr (is_c_string<Arg>) {
      return std::is_invocable_v<
          F&, T&, std::conditional_t<Is == At, std::string, typename Kept<Args>::Passed>...>;
    } else {
      return false;
    }
  }

  template <std::size_t At, class Arg>
  using Keeper = std::conditional_t<copies_text<At, Arg>(), KeptText, Kept<Arg>>;

  static constexpr bool callable =
      std::is_invocable_v<F&, T&, typename Keeper<Is, Args>::Passed...>;

  static constexpr bool is_repeatable() {
    return std::is_invocable_v<F&, T&, decltype(std::declval<Keeper<Is, Args>&>().lend())...>;
  }

  template <std::size_t At, class Arg>
  struct Slot : Keeper<At, Arg> {
    template <class Given>
    Slot(std::in_place_t in_place, Given&& given)
        : Keeper<At, Arg>(in_place, std::forward<Given>(given)) {}
  };

  using Invoke = Invoker<F, T&, typename Keeper<Is, Args>::Passed...>;

  class Bound : Invoke, Slot<Is, Args>... {
   public:
    template <class GivenF, class... Given>
    Bound([[maybe_unused]] std::in_place_t in_place, GivenF&& fn, Given&&... given)
        : Slot<Is, Args>(in_place, std::forward<Given>(given))..., fn_(std::forward<GivenF>(fn)) {}

    // The usual cases do without `Invoke`, which would be one more frame on the stack.
    ACTIVO_DETAIL_BEGIN_USER_CALLS
    // NOLINTBEGIN(bugprone-narrowing-conversions)
    decltype(auto) operator()(T& object) {
      constexpr bool keeps = may_be_coroutine<F, T&, typename Keeper<Is, Args>::Passed...>;
      if constexpr (!keeps && is_method_of<F, T>) {
        return (object.*fn_)(static_cast<Slot<Is, Args>&>(*this).pass()...);
      } else if constexpr (!keeps && !std::is_member_pointer_v<F>) {
        return fn_(object, static_cast<Slot<Is, Args>&>(*this).pass()...);
      } else {
        return Invoke::operator()(fn_, object, static_cast<Slot<Is, Args>&>(*this).pass()...);
      }
    }
    // NOLINTEND(bugprone-narrowing-conversions)
    ACTIVO_DETAIL_END_USER_CALLS

    decltype(auto) repeat(T& object) {
      return Invoke::operator()(fn_, object, static_cast<Slot<Is, Args>&>(*this).lend()...);
    }

   private:
    F fn_;
  };
};

template <class T, class F, class... Args>
using BindingFor =
    Binding<T, std::decay_t<F>, std::index_sequence_for<Args...>, std::decay_t<Args>...>;

template <class Method>
inline constexpr bool takes_mutable_reference = false;
template <class R, class... Parameters>
inline constexpr bool takes_mutable_reference<R(Parameters...)> =
    ((std::is_lvalue_reference_v<Parameters> &&
      !std::is_const_v<std::remove_reference_t<Parameters>>) ||
     ...);
template <class Function, class Class>
inline constexpr bool takes_mutable_reference<Function Class::*> =
    takes_mutable_reference<Function>;

template <class... Args>
constexpr bool check_storable() {
  constexpr bool storable = (std::is_constructible_v<std::decay_t<Args>, Args> && ...);
  static_assert(storable,
                "activo: arguments are copied, so pass one that cannot be with std::move, or with "
                "std::ref");
  return storable;
}

// Whether the call can be made. If not, exactly one static_assert tells the user why.
template <class T, class F, class... Args>
constexpr bool check_call() {
  if constexpr (!check_storable<F, Args...>()) {
    return false;
  } else if constexpr (BindingFor<T, F, Args...>::callable) {
    return true;
  } else {
    constexpr bool needs_ref =
        std::is_invocable_v<std::decay_t<F>&, T&, std::remove_reference_t<Args>&...> ||
        takes_mutable_reference<std::decay_t<F>>;
    static_assert(!needs_ref,
                  "activo: a non-const reference parameter needs std::ref, and its target must "
                  "outlive the call");
    static_assert(needs_ref,
                  "activo: pass a method of the object, or a callable that takes the object by "
                  "reference, and then arguments that it accepts; any with(...) goes first");
    return false;
  }
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
