// The part of std::vector that code needs which seldom runs, such as the searches through futures.
// Each further kind of std::vector would add about 1% to the time that it takes to compile any
// file.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "activo/detail/base/platform.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

// T's constructors must not throw.
template <class T>
class Stack {
 public:
  Stack() = default;
  Stack(Stack&& other) noexcept { swap(other); }
  Stack& operator=(Stack&&) = delete;
  ~Stack() { delete[] items_; }

  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  // Whether the next push() has to allocate.
  bool is_full() const noexcept { return size_ == capacity_; }

  T* begin() const noexcept { return items_; }
  T* end() const noexcept { return items_ + size_; }
  T& operator[](std::size_t index) const noexcept { return items_[index]; }
  T& back() const noexcept { return items_[size_ - 1]; }

  void push(T item) {
    if (is_full()) grow();
    items_[size_++] = static_cast<T&&>(item);
  }

  T pop() noexcept { return static_cast<T&&>(items_[--size_]); }

  Stack take_all() noexcept { return std::move(*this); }

  ACTIVO_DETAIL_RARE void grow() {
    Stack larger;
    larger.items_ = new T[larger.capacity_ = 2 * capacity_ + 4];
    for (T& item : *this) larger.items_[larger.size_++] = static_cast<T&&>(item);
    swap(larger);
  }

 private:
  void swap(Stack& other) noexcept {
    T* const items = items_;
    items_ = other.items_;
    other.items_ = items;
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  T* items_ = nullptr;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
