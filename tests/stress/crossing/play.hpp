// One play: a number of jobs are sent as a recipe says, and the results are checked.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "stress/crossing/feature.hpp"

namespace crossing {

// The unit of the delays and time-outs that are meant to pass.
inline constexpr std::chrono::microseconds moment{20};
// A time that is not meant to pass.
inline constexpr std::chrono::hours ages{1};

// What grows with the size of a play.
enum class Shape {
  backlog,  // The number of jobs.
  fan,      // The number of continuations on each job's future.
  chain,    // The length of the chain that follows each job.
};

// Each job's callable holds one, so its destructor shows that the library has let go of the job.
struct Witness : Counted {
  Witness(Play& of, Job& about);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  Play& play;
  Job& job;
  Target target;  // Only if the job calls its own object. A pool has no this_call::self.
  std::optional<Promise<long>> told;  // For a post. The destructor says whether the job ran.
};

class Play {
 public:
  Play(const Recipe& to_follow, Shape shape, long size, std::uint64_t seed);

  // `when_idle` is called once the work and its books are gone, while the scheduler and the
  // objects are still there.
  void run(const std::function<void()>& when_idle);

  // The rest is for the features.

  bool has(Traits traits) const { return (recipe.traits & traits) != 0; }
  void send(Job& job);
  void send_all();
  // The job's own work, on the object's turn.
  long serve(Job& job, Subject& subject);
  void set_up_elsewhere();
  // A call that runs by itself: on another scheduler, if this one has threads.
  Future<long> call_elsewhere() const;
  // Succeeds with zero after `span`.
  Future<long> timer(Clock::duration span) const;
  // Waits for the future, and drives the scheduler if it has no threads.
  void finish(const Future<long>& future) const;
  // Allows the outcomes that a shutdown gives to the work that it cuts short.
  void allow_for(Shutdown how);
  // The same for dropping the last proxy.
  void allow_for_no_proxy();

  const Recipe& recipe;
  std::unique_ptr<Scheduler> far_scheduler;  // It is destroyed last.
  std::unique_ptr<Scheduler> scheduler;
  Proxy<Subject> far_helper;
  std::deque<Target> targets;
  Proxy<Subject> helper;  // Another object on the same scheduler.
  Future<long> signal;    // It succeeds midway.
  Future<long> unending;  // It outlasts the work.
  std::deque<Job> jobs;
  std::vector<End> ends;
  std::vector<Future<long>> also_awaited;
  bool are_all_sent = false;  // For schedulers with no threads.
  Count witnesses;
  Count inner_calls;           // Those that the jobs have sent to their own objects.
  bool is_cancelling = false;  // A shutdown with Shutdown::cancel has begun.

 private:
  Target make_target() const;
  void make_jobs();
  void join_line(Job& job);
  Future<long> add_links(Job& job, Future<long> source);
  void steer(std::size_t half);
  void drive() const;
  void wait_for_the_work();

  // These are in audit.cpp.
  void audit_work() const;
  void audit_stats() const;

  const Shape shape_;
  const long size_;
  const std::uint64_t seed_;
  std::deque<Link> links_;
  std::array<long, 12> lines_{};
  mutable int idle_drives_ = 0;
};

// These are in ways.cpp. Each sends the job with its options, and returns a future of its result.
Future<long> send_call(Play& play, Job& job);
Future<long> send_post(Play& play, Job& job);
Future<long> send_post_when_room(Play& play, Job& job);
Future<long> send_periodic(Play& play, Job& job);
Future<long> send_task(Play& play, Job& job);

// These are in inner_calls.cpp. They are for jobs that wait for calls on their own objects.
void prepare_inner_calls(Recipe& recipe);
Future<long> send_inner_call(const Witness& witness);
// The job passes any failure of that call to this, and goes on.
void check_inner_failure(const Witness& witness, const std::exception_ptr& error);

}  // namespace crossing
