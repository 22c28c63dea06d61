// A helper thread for the work that has to block, which an upload's steps must not do themselves.
#pragma once

#include <utility>

#include <activo/activo.hpp>

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

// Declare a Background as the last member of its owner, so that its thread stops before the members
// that its work uses are destroyed.
class Background {
 public:
  template <class Work>
  Future<void> run(Work work) {
    return helper_.call([work = std::move(work)](Helper&) mutable { work(); });
  }

 private:
  struct Helper {};
  Scheduler thread_;
  Proxy<Helper> helper_ = make_active<Helper>(thread_);
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
