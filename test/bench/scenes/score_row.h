// What the two benchmarks of scenes share.
#pragma once

#include <absl/strings/str_cat.h>

#include <nlohmann/json.hpp>

#include "sdk/file.h"
#include "sdk/status_macros.h"
#include "test/bench/support/results.h"
#include "test/scenes/real/player.h"

namespace spillway::bench {

// Keeps the story of a scene that Spillway loses.
inline absl::StatusOr<scenes::Score> PlayAndScore(const scenes::Scene& scene,
                                                  scenes::Contender contender,
                                                  const scenes::Stage& stage) {
  std::string story = Describe(scene);
  SPILLWAY_ASSIGN_OR_RETURN(const auto fates, PlayReal(scene, contender, stage, story));
  scenes::Score score;
  score.Add(scene, fates);
  if (contender == scenes::Contender::kSpillway && !score.lost.empty()) {
    const char* name = stage.whole_machine ? "/guest-scene-" : "/scene-";
    SPILLWAY_RETURN_IF_ERROR(
        WriteFileAtomically(absl::StrCat(ResultsFolder(), name, scene.seed, ".log"), story));
  }
  return score;
}

inline Row RowOf(const std::string& contender, const std::string& kind,
                 const scenes::Score& score) {
  return {{"contender", contender},
          {"kind", kind},
          {"scenes", score.scenes},
          {"victims", score.victims},
          {"wrongKills", score.wrong_kills},
          {"kernelOomKills", score.missed_kills},
          {"needlessSigkills", score.needless_sigkills},
          {"lostSeeds", score.lost}};
}

}  // namespace spillway::bench
