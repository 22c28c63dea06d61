// An array whose size is chosen at run time, for elements that cannot be moved.
#pragma once

#include <cstddef>

#include "activo/detail/export.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace detail {

template <class T>
class FixedArray {
 public:
  explicit FixedArray(std::size_t count) : first_(new T[count]), size_(count) {}
  FixedArray(const FixedArray&) = delete;
  FixedArray& operator=(const FixedArray&) = delete;
  ~FixedArray() { delete[] first_; }

  std::size_t size() const noexcept { return size_; }
  T& operator[](std::size_t index) const noexcept { return first_[index]; }
  T* begin() const noexcept { return first_; }
  T* end() const noexcept { return first_ + size_; }

 private:
  T* first_;
  std::size_t size_;
};

}  // namespace detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
