// One pod of a scene: scene_actor MEMORY BASE_MIB obey|ignore FILE [SECONDS:MIB...]
//
// It takes its base, prints "ready" and waits for SIGUSR1. Then it follows the path, as
// test/scenes/scene.h describes it. On SIGTERM it prints "term", and exits if it obeys. FILE is a
// large sparse one. Besides a scene's kinds of memory it knows "dirty", "mapped", "lazily-freed",
// "dentries" and "tcp". Run it only in a limited cgroup, or in a guest.
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr size_t kMiB = 1 << 20;
constexpr size_t kMostMiB = 4096;
constexpr size_t kPage = 4096;

volatile std::sig_atomic_t started = 0;
volatile std::sig_atomic_t obeys = 0;

void OnSignal(int signal) {
  if (signal == SIGUSR1) {
    started = 1;
  } else if (write(1, "term\n", 5) < 0 || obeys) {
    _exit(0);
  }
}

void Check(bool ok, const char* what) {
  if (ok) return;
  std::perror(what);
  std::exit(1);
}

char* Map(size_t size, int protection, int flags, int fd = -1) {
  void* start = mmap(nullptr, size, protection, flags | MAP_NORESERVE, fd, 0);
  Check(start != MAP_FAILED, "mmap");
  return static_cast<char*>(start);
}

void Touch(volatile char* start, size_t size) {
  for (size_t i = 0; i < size; i += kPage) start[i] = 1;
}

void Read(const volatile char* start, size_t size, size_t stride) {
  for (size_t i = 0; i < size; i += stride) static_cast<void>(start[i]);
}

// Two ends of a connection on loopback. The one that writes does not block.
bool Connect(int (&ends)[2]) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in place = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* address = reinterpret_cast<sockaddr*>(&place);
  socklen_t size = sizeof place;
  ends[0] = socket(AF_INET, SOCK_STREAM, 0);
  const bool connected = bind(listener, address, size) == 0 && listen(listener, 1) == 0 &&
                         getsockname(listener, address, &size) == 0 &&
                         connect(ends[0], address, size) == 0;
  ends[1] = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK);
  close(listener);
  return connected && ends[1] >= 0;
}

// Writes until the buffer is full, and leaves it unread.
size_t Fill(const int (&ends)[2]) {
  static const char kBlock[1 << 16] = {};
  size_t sum = 0;
  for (ssize_t wrote = 0; (wrote = write(ends[1], kBlock, sizeof kBlock)) > 0;) sum += wrote;
  close(ends[1]);
  return sum;
}

// Memory of one kind, a MiB at a time. Only "anon" is ever given back.
class Store {
 public:
  Store(std::string kind, std::string path)
      : kind_(std::move(kind)), path_(std::move(path)), file_(open(path_.c_str(), O_RDWR)) {
    Check(file_ >= 0, path_.c_str());
    const int sharing = kind_ == "shared" ? MAP_SHARED : MAP_PRIVATE;
    start_ = kind_ == "locked" || kind_ == "mapped"
                 ? Map(kMostMiB * kMiB, PROT_READ, MAP_SHARED, file_)
                 : Map(kMostMiB * kMiB, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS);
    madvise(start_, kMostMiB * kMiB, MADV_NOHUGEPAGE);
  }

  // Returns whether it is there.
  bool StepTowards(size_t mib) {
    mib = std::min(mib, kMostMiB);
    if (mib < held_) madvise(start_ + mib * kMiB, (held_ - mib) * kMiB, MADV_DONTNEED);
    if (mib > held_) Take(held_ * kMiB);
    held_ = std::min(mib, held_ + 1);
    return held_ == mib;
  }

 private:
  void Take(size_t offset) {
    int ends[2];
    if (kind_ == "locked") {
      Check(mlock(start_ + offset, kMiB) == 0, "mlock");
    } else if (kind_ == "cache") {
      Check(pread(file_, start_, kMiB, static_cast<off_t>(offset)) > 0, "pread");
    } else if (kind_ == "dirty") {
      Check(pwrite(file_, start_, kMiB, static_cast<off_t>(offset)) > 0, "pwrite");
    } else if (kind_ == "mapped") {
      Read(start_ + offset, kMiB, kPage);
    } else if (kind_ == "dentries") {
      // A name that is not found is remembered, and a long one takes 512 bytes.
      for (size_t i = 0; i < kMiB / 512; ++i) {
        Check(
            access((path_ + std::string(200, 'x') + std::to_string(offset + i)).c_str(), F_OK) != 0,
            "access");
      }
    } else if (kind_ == "pipes") {
      Check(pipe2(ends, O_NONBLOCK) == 0 && fcntl(ends[1], F_SETPIPE_SZ, kMiB) > 0, "pipe");
      Fill(ends);
    } else if (kind_ == "sockets" || kind_ == "tcp") {
      while (in_sockets_ < offset + kMiB) {
        Check(kind_ == "tcp" ? Connect(ends)
                             : socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0,
              "socket");
        in_sockets_ += Fill(ends);
      }
    } else if (kind_ == "page-tables") {
      // Reading maps the shared page of zeros, at the cost of a table for each 2 MiB.
      const size_t size = kMiB / kPage * 2 * kMiB;
      char* zeros = Map(size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS);
      madvise(zeros, size, MADV_NOHUGEPAGE);
      Read(zeros, size, 2 * kMiB);
    } else {
      Touch(start_ + offset, kMiB);
      if (kind_ == "lazily-freed") madvise(start_ + offset, kMiB, MADV_FREE);
    }
  }

  const std::string kind_;
  const std::string path_;
  const int file_;
  char* start_;
  size_t held_ = 0;
  size_t in_sockets_ = 0;
};

struct Point {
  double time = 0;
  double mib = 0;
};

void Follow(const std::vector<Point>& path, Store& store) {
  const auto start = std::chrono::steady_clock::now();
  for (size_t next = 0; next < path.size();) {
    const double time =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    const Point from = next == 0 ? Point{0, path[0].mib} : path[next - 1], to = path[next];
    const double part = time < to.time ? (time - from.time) / (to.time - from.time) : 1;
    if (!store.StepTowards(static_cast<size_t>(from.mib + (to.mib - from.mib) * part))) {
      // One that is behind skips a peak whose time has passed.
      next += time >= to.time && next + 1 < path.size();
    } else if (time >= to.time) {
      ++next;
    } else {
      const double per_mib = (to.time - from.time) / std::max(to.mib - from.mib, 1e-9);
      const double pause = std::min(to.time - time, std::max(per_mib / 2, 0.004));
      std::this_thread::sleep_for(std::chrono::duration<double>(pause));
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<Point> path(std::max(argc - 5, 0));
  bool usable = argc >= 5;
  for (size_t i = 0; i < path.size(); ++i) {
    usable &= std::sscanf(argv[i + 5], "%lf:%lf", &path[i].time, &path[i].mib) == 2;
  }
  if (!usable) {
    std::fputs("usage: scene_actor MEMORY BASE_MIB obey|ignore FILE [SECONDS:MIB...]\n", stderr);
    return 2;
  }
  obeys = std::string(argv[3]) == "obey";
  std::signal(SIGUSR1, OnSignal);
  std::signal(SIGTERM, OnSignal);
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  // Huge pages are much quicker to fill, above all in an emulated guest.
  if (const size_t base = std::strtoul(argv[2], nullptr, 10) * kMiB; base > 0) {
    char* start = Map(base, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    madvise(start, base, MADV_HUGEPAGE);
    Touch(start, base);
  }
  Store store(argv[1], argv[4]);
  std::puts("ready");
  std::fflush(stdout);
  while (!started) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  Follow(path, store);
  std::puts("done");
  std::fflush(stdout);
  for (;;) pause();
}
