// Preloaded, it refuses to create the names that exFAT does. Mounting the real thing needs root.
#include <linux/fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

extern "C" int open64(const char* path, int flags, unsigned mode) {
  const bool is_forbidden =
      std::strpbrk(path, "\"*:<>?\\|") || (*path != 0 && path[std::strlen(path) - 1] == '.');
  if ((flags & O_CREAT) == 0 || !is_forbidden)
    return static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
  errno = EINVAL;
  return -1;
}
