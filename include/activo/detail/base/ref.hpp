// An intrusive smart pointer.
#pragma once

#include <utility>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// One counted reference to a T, which has `retain()` and `release()`.
template <class T>
class Ref {
 public:
  Ref() = default;
  Ref(const Ref& other) noexcept : target_(other.target_) {
    if (target_) target_->retain();
  }
  Ref(Ref&& other) noexcept : target_(other.leak()) {}
  template <class Derived>
  Ref(Ref<Derived> other) noexcept : target_(other.leak()) {}
  // Copy and move assignment are separate on purpose. With one operator that takes its argument by
  // value, clang 14 never destroys that argument for `ref = {}` in a template.
  Ref& operator=(const Ref& other) noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
    *this = Ref{other};
    return *this;
  }
  Ref& operator=(Ref&& other) noexcept {
    adopt(std::exchange(target_, other.leak()));
    return *this;
  }
  ~Ref() {
    if (target_) target_->release();
  }

  // Takes over a reference that has been counted already.
  static Ref adopt(T* target) noexcept {
    Ref ref;
    ref.target_ = target;
    return ref;
  }

  static Ref share(T* target) noexcept {
    if (target) target->retain();
    return adopt(target);
  }

  // Gives the reference up without releasing it.
  T* leak() noexcept { return std::exchange(target_, nullptr); }

  T* get() const noexcept { return target_; }
  T& operator*() const noexcept { return *target_; }
  T* operator->() const noexcept { return target_; }
  explicit operator bool() const noexcept { return target_ != nullptr; }

 private:
  T* target_ = nullptr;
};

// Makes a T whose count starts at one.
template <class T, class... Args>
Ref<T> make_ref(Args&&... args) {
  return Ref<T>::adopt(new T(std::forward<Args>(args)...));
}

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
