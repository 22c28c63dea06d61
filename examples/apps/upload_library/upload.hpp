// The servant that uploads one file. Each step sends the next piece and returns. It never waits
// itself: it tells the scheduler what to wait for, and the worker is free meanwhile.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "services.hpp"

namespace activo {
inline namespace ACTIVO_DETAIL_RELEASE {
namespace upload::detail {

class Upload final : public Servant<Receipt> {
 public:
  Upload(std::shared_ptr<Services> services, Job job)
      : services_(std::move(services)), job_(std::move(job)) {}

  Step<Receipt> invoke(StepContext& step) override;
  void failed(std::exception_ptr /*error*/) noexcept override { stop(); }
  void cancelled() noexcept override { stop(); }

 private:
  // The files, locks and connection of a running upload. An upload that has ended holds none of
  // them, and Task::resume() goes on from the journal, as another process would.
  struct Opened {
    Opened(Services& services, Job& job, bool is_relinked);

    std::unique_ptr<Destination> destination;
    std::shared_ptr<const Source> source;  // The helper thread shares it for the flush.
    std::unique_ptr<Journal> journal;
    Transfer transfer;
    std::unique_ptr<Target> target;
    std::optional<Future<void>> flushed;
  };

  // The counts of one run, which lasts from start() or resume() to the end of that future.
  struct Run {
    std::uint64_t sent = 0;
    std::uint64_t furthest = 0;  // The most bytes that the destination has confirmed.
    int failures = 0;            // The failures since `furthest` last grew.
    bool is_relinked = false;
  };

  Step<Receipt> next_step(StepContext& step);
  Step<Receipt> send_next_piece(StepContext& step, Clock::time_point now);
  Clock::duration delay_after(const Failure& failure);
  void stop() noexcept;

  std::shared_ptr<Services> services_;
  Job job_;
  Run run_;
  bool has_begun_ = false;
  // The bytes of the last progress report, in this run or an earlier one.
  std::uint64_t shown_ = 0;
  std::optional<Opened> opened_;
};

}  // namespace upload::detail
}  // namespace ACTIVO_DETAIL_RELEASE
}  // namespace activo
