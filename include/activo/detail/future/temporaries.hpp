// Keeps alive the temporaries that a call would make.
//
// If an argument has to be converted for a reference parameter, the parameter refers to a temporary
// that goes when the function first returns. A coroutine outlives that. So where the parameters are
// known, such an argument is converted here, and kept.
#pragma once

#include <cstddef>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "activo/detail/future/invoke.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {

template <class T>
class Future;

namespace detail {

template <class T>
inline constexpr bool is_future = false;
template <class T>
inline constexpr bool is_future<Future<T>> = true;

// The parameters of a callable as a std::tuple, with a member function's object first. It is empty
// if the callable is overloaded or a template. These functions are only declared.
template <class R, class... Ps>
std::tuple<Ps...>* parameters(R (*)(Ps...));
template <class R, class C, class... Ps>
std::tuple<C*, Ps...>* parameters(R (C::*)(Ps...));
template <class R, class C, class... Ps>
std::tuple<C*, Ps...>* parameters(R (C::*)(Ps...) const);
template <class R, class C, class... Ps>
std::tuple<C*, Ps...>* parameters(R (C::*)(Ps...) &);
template <class R, class C, class... Ps>
std::tuple<C*, Ps...>* parameters(R (C::*)(Ps...) const&);
std::tuple<>* parameters(...);
template <class First, class... Ps>
std::tuple<Ps...>* without_first(std::tuple<First, Ps...>*);
std::tuple<>* without_first(...);

// `Object` is the type of the first argument.
template <class F, class Object, class = void>
struct ParametersOf {
  using Pointer = decltype(parameters(
      std::declval<std::conditional_t<std::is_class_v<F> || std::is_union_v<F>, int, F>>()));
};
template <class F, class Object>
struct ParametersOf<F, Object, std::void_t<decltype(&F::operator())>> {
  using Pointer = decltype(without_first(parameters(&F::operator())));
};

// The callable of ACTIVO_METHOD. `Finder` gives the address of the method, unless it is overloaded.
template <class F, class Finder>
struct NamedMethod : F {
  using ActivoFinder = Finder;
};
template <class F, class Finder>
NamedMethod<F, Finder> named_method(F fn, Finder /*finder*/) noexcept {
  return {fn};
}
template <class F, class Object>
using FoundMethod = std::invoke_result_t<typename F::ActivoFinder, Object>;
template <class F, class Object>
struct ParametersOf<F, Object, std::enable_if_t<std::is_member_pointer_v<FoundMethod<F, Object>>>> {
  using Pointer = decltype(parameters(std::declval<FoundMethod<F, Object>>()));
};

// Passes one argument on: as it is, or else as a reference to a `Made` that is made from it.
template <class Made>
struct Temporary {
  template <class Given>
  Made&& operator()(Given&& given) {
    kept = std::make_unique<Made>(static_cast<Made>(std::forward<Given>(given)));
    return std::move(*kept);
  }
  std::unique_ptr<Made> kept;
};
template <>
struct Temporary<void> {
  template <class Given>
  Given&& operator()(Given&& given) const noexcept {
    return std::forward<Given>(given);
  }
};

// The type of the temporary that parameter `Index` would refer to, as a pointer, or else void*.
template <std::size_t Index, class Given, class... Ps>
auto* temporary_for(std::tuple<Ps...>* /*parameters*/) {
  using Parameter =
      std::tuple_element_t<(Index < sizeof...(Ps) ? Index : sizeof...(Ps)), std::tuple<Ps..., int>>;
  using Referred = std::remove_reference_t<Parameter>;
  constexpr bool takes_temporary =
      std::is_rvalue_reference_v<Parameter> ||
      (std::is_reference_v<Parameter> && std::is_const_v<Referred> && !std::is_array_v<Referred>);
  constexpr bool binds_directly = std::is_reference_v<Given> &&
                                  std::is_convertible_v<std::remove_reference_t<Given>*, Referred*>;
  constexpr bool is_made =
      std::conjunction_v<std::bool_constant<takes_temporary && !binds_directly>,
                         std::is_move_constructible<std::remove_cv_t<Referred>>>;
  return static_cast<std::conditional_t<is_made, std::remove_cv_t<Referred>, void>*>(nullptr);
}

template <class Parameters, class Indices, class... Given>
class Temporaries;
template <class Parameters, std::size_t... Is, class... Given>
class Temporaries<Parameters, std::index_sequence<Is...>, Given...> {
 public:
  template <class F, class... Args>
  decltype(auto) operator()(F& fn, Args&&... args) {
    return DirectInvoker{}(fn, std::get<Is>(all_)(std::forward<Args>(args))...);
  }

 private:
  std::tuple<Temporary<std::remove_pointer_t<decltype(temporary_for<Is, Given>(Parameters{}))>>...>
      all_;
};

template <bool Keeps, class F, class... Given>
struct KeepsTemporaries : DirectInvoker {};
template <class F, class First, class... Given>
struct KeepsTemporaries<true, F, First, Given...>
    : Temporaries<typename ParametersOf<F, First>::Pointer,
                  std::index_sequence_for<First, Given...>, First, Given...> {};

template <class F, class... Given>
using ResultOrVoid =
    typename std::conditional_t<std::is_invocable_v<F, Given...>, std::invoke_result<F, Given...>,
                                std::enable_if<true>>::type;

template <class F, class... Given>
inline constexpr bool may_be_coroutine = is_future<std::decay_t<ResultOrVoid<F&, Given...>>>;

// Calls an F with arguments like `Given`. If it may be a coroutine, the temporaries that its
// parameters refer to are kept for as long as this object.
template <class F, class... Given>
using Invoker = KeepsTemporaries<may_be_coroutine<F, Given...>, F, Given...>;

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
