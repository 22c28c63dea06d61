// A thread for the one thing that an upload or its target has to block on.
#pragma once

#include <utility>

#include <activo/activo.hpp>

namespace upload {

// Declare it last, so that it stops before the members that its work uses are destroyed.
class Background {
 public:
  template <class Work>
  activo::Future<void> run(Work work) {
    return helper_.call([work = std::move(work)](Helper&) { work(); });
  }

 private:
  struct Helper {};
  activo::Scheduler thread_;
  activo::Proxy<Helper> helper_ = activo::make_active<Helper>(thread_);
};

}  // namespace upload
