// A real file system of a few megabytes, which only this thread and what it starts can see.
#pragma once

#include <sched.h>
#include <sys/mount.h>

#include "support/catch.hpp"
#include "support/process.hpp"

class SmallDisk {
 public:
  // `size` is as in "12m". Where the system allows no mount, this warns, and the test must end.
  SmallDisk(std::string folder, const std::string& size) : folder_(std::move(folder)) {
    is_mounted_ = may_mount() && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                  mount("tmpfs", folder_.c_str(), "tmpfs", 0, ("size=" + size).c_str()) == 0;
    if (!is_mounted_) WARN("Skipped: this test needs to mount a small disk.");
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk() {
    if (is_mounted_) umount2(folder_.c_str(), MNT_DETACH);
  }

  bool is_mounted() const { return is_mounted_; }

  // Takes all the room that is left, as another program would.
  void fill() const {
    std::ofstream filler{folder_ + "/filler", std::ios::app};
    for (const std::string block(4096, 'x'); filler;) filler << block << std::flush;
  }

 private:
  static bool may_mount() {
    if (unshare(CLONE_NEWNS) == 0) return true;
    const std::string user = std::to_string(getuid());
    const std::string group = std::to_string(getgid());
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", user + ' ' + user + " 1");
    write_file("/proc/self/gid_map", group + ' ' + group + " 1");
    return true;
  }

  std::string folder_;
  bool is_mounted_ = false;
};
