// Seeded mixes of pods on one node, each with a known right answer, and how a contender is scored.
//
// The answer is known because of how a scene is sized. With every healthy pod at its peak at once,
// and every leaker at its request, headroom is still above `hard`. So nobody need go but a leaker.
// In a scene of a pod that fills its request, there is no leaker, and the pods that are over their
// own requests must make room.
#pragma once

#include <string>
#include <vector>

namespace spillway::scenes {

// All amounts are MiB, and all times are seconds from the scene's start.
struct Point {
  double time;
  double mib;
};

struct Actor {
  std::string name;
  // It holds this from before the start.
  int base = 0;
  // What it holds on top of that: straight lines between points, and level after the last.
  std::vector<Point> path;
  // The kind of memory on the path: "anon", "shared", "locked", "pipes", "sockets" or
  // "page-tables". For "cache" the path is how much of a file it has read. "node" is Node.js making
  // garbage, whose path only stands for it in the twin.
  std::string memory = "anon";
  int request = 0;
  int priority = 0;
  // Of its controller; empty for none.
  std::string owner_kind;
  std::string owner;
  bool obeys_sigterm = true;
  bool leaks = false;
  // Its going is no wrong kill.
  bool may_go = false;

  double At(double time) const;
  // As kubelet sets it.
  int OomScoreAdjustment(int node_mib) const;
};

struct Restart {
  double time;
  bool by_sigkill;
};

struct Scene {
  int seed = 0;
  // "calm", "slow leak", "fast leak" or "filling a request".
  std::string kind;
  int node_mib = 0;
  std::vector<Actor> actors;
  // Of the agent, in order.
  std::vector<Restart> restarts;
  double seconds = 0;
  // Memory runs short slowly enough for an Eviction.
  bool time_for_grace = false;

  bool HasKernelLeak() const;
};

// The same on every machine.
Scene MakeScene(int seed, int node_mib = 1024);
std::string Describe(const Scene& scene);

struct Fate {
  bool ended = false;
  bool got_sigterm = false;
  bool by_kernel = false;
};

struct Score {
  // `fates` has one for each actor.
  void Add(const Scene& scene, const std::vector<Fate>& fates);
  void Add(const Score& other);

  int scenes = 0;
  int victims = 0;
  // Of a pod that need not have gone.
  int wrong_kills = 0;
  // Left to the kernel's OOM killer.
  int missed_kills = 0;
  // With no SIGTERM first, though there was time.
  int needless_sigkills = 0;
  // The seeds of the scenes with a wrong or a missed kill.
  std::vector<int> lost;
};

}  // namespace spillway::scenes
