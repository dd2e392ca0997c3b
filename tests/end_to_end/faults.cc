// Fault injection by LD_PRELOAD. A fault is enabled while the directory $FAULTS has a file of its
// name:
//   full     every write to a file fails with ENOSPC
//   sync     syncing an upload fails with EIO
//   slow     every write of an upload takes 20 ms
//   thread   a thread that blocks no signal starts before main(), as with OpenBLAS
//   hang-sync      syncing any file blocks
//   nfs            every path is on NFS
//   nfs-locks      an exclusive lock needs a writable descriptor, as on NFS
//   no-locks       every lock fails with ENOLCK
//   slow-decoder   a PNG whose data contains SLOW-HERE takes 1 s to decode
// A PNG whose data contains CRASH-HERE or HANG-HERE always crashes or blocks its decoder.
#include <dlfcn.h>
#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>

namespace {

bool IsFaultEnabled(const char* fault) {
  return access((std::string(std::getenv("FAULTS")) + "/" + fault).c_str(), F_OK) == 0;
}

bool IsUploadFile(int descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored)
             .extension() == ".pack";
}

template <class Function>
Function* FindNextSymbol(Function* /*interposer*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int FailWithErrno(int error) {
  errno = error;
  return -1;
}

__attribute__((constructor)) void StartThread() {
  if (!IsFaultEnabled("thread")) return;
  std::thread([] {
    while (true) pause();
  }).detach();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t pwrite64(int descriptor, const void* data, size_t size, off64_t offset) {
  if (IsFaultEnabled("slow") && IsUploadFile(descriptor)) usleep(20'000);
  return IsFaultEnabled("full")
             ? FailWithErrno(ENOSPC)
             : FindNextSymbol(pwrite64, "pwrite64")(descriptor, data, size, offset);
}

ssize_t pwrite(int descriptor, const void* data, size_t size, off_t offset) {
  return pwrite64(descriptor, data, size, offset);
}

int flock(int descriptor, int operation) noexcept {
  if (IsFaultEnabled("no-locks")) return FailWithErrno(ENOLCK);
  const bool is_read_only = (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY;
  if (IsFaultEnabled("nfs-locks") && (operation & LOCK_EX) != 0 && is_read_only)
    return FailWithErrno(EBADF);
  return FindNextSymbol(::flock, "flock")(descriptor, operation);
}

int statfs(const char* path, struct statfs* file_system) noexcept {
  const int result = FindNextSymbol(::statfs, "statfs")(path, file_system);
  if (result == 0 && IsFaultEnabled("nfs")) file_system->f_type = NFS_SUPER_MAGIC;
  return result;
}

int fsync(int descriptor) {
  while (IsFaultEnabled("hang-sync")) pause();
  return IsFaultEnabled("sync") && IsUploadFile(descriptor)
             ? FailWithErrno(EIO)
             : FindNextSymbol(fsync, "fsync")(descriptor);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int isal_inflate(inflate_state* state) {
  const std::string_view data(reinterpret_cast<const char*>(state->next_in), state->avail_in);
  if (data.contains("CRASH-HERE")) std::abort();
  if (data.contains("SLOW-HERE") && IsFaultEnabled("slow-decoder")) sleep(1);
  while (data.contains("HANG-HERE")) pause();
  return FindNextSymbol(isal_inflate, "isal_inflate")(state);
}
