// Preloaded, it treats names as exFAT does. Mounting the real thing needs root.
#include <linux/fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

// Only for the name with which the tool asks whether case matters.
extern "C" int access(const char* name, int type) noexcept {
  std::string path = name;
  if (const std::size_t at = path.rfind("-CASE-"); at != std::string::npos)
    path.replace(at, 6, "-case-");
  return static_cast<int>(syscall(SYS_faccessat, AT_FDCWD, path.c_str(), type));
}

extern "C" int open64(const char* path, int flags, unsigned mode) {
  const bool is_forbidden =
      std::strpbrk(path, "\"*:<>?\\|") || (*path != 0 && path[std::strlen(path) - 1] == '.');
  if ((flags & O_CREAT) == 0 || !is_forbidden)
    return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
  errno = EINVAL;
  return -1;
}
