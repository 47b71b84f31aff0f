// Notes for `spillway status` that several hosts or modules give in the same form.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "agent/kube/cache.h"
#include "agent/module/half.h"

namespace spillway::module {

// A problem for each cache whose watch is failing. The keys name the resources.
std::vector<Note> WatchProblems(const std::map<std::string, const kube::Store*>& caches);

// "WHAT: COUNT", and then a line for each of the first few pods.
std::vector<Note> SummarizePods(bool enabled, const std::string& what,
                                const std::vector<PodPtr>& pods,
                                const std::function<std::string(const Pod&)>& describe);

}  // namespace spillway::module
