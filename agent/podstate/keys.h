// Spillway's labels, annotations and readiness gates. They are stored on users' objects, so none
// may change.
#pragma once

namespace spillway::podstate {

// On a namespace, with the value "enabled".
inline constexpr char kTrafficLabel[] = "spillway.dev/traffic";
// On an Eviction: the agent asks for a drain.
inline constexpr char kDrainRequest[] = "spillway.dev/drain";

// A label: "true" while a pod drains, and empty once it is released.
inline constexpr char kWaitLabel[] = "spillway.dev/wait";

// Annotations.
inline constexpr char kDeleteAt[] = "spillway.dev/deleteAt";
inline constexpr char kOriginalLabels[] = "spillway.dev/originalLabels";
inline constexpr char kDrainRecord[] = "spillway.dev/drain-record";
inline constexpr char kDrainVerdict[] = "spillway.dev/drain-verdict";
inline constexpr char kBalancerVerdict[] = "spillway.dev/balancer-verdict";
inline constexpr char kUpdateOrder[] = "spillway.dev/update-order";

// Readiness gates.
inline constexpr char kBalancerGate[] = "spillway.dev/balancer-ready";
inline constexpr char kServingGate[] = "spillway.dev/serving";
inline constexpr char kInPlaceGate[] = "spillway.dev/in-place-ready";
inline constexpr char kGkeGate[] = "cloud.google.com/load-balancer-neg-ready";
inline constexpr char kAwsGatePrefix[] = "target-health.elbv2.k8s.aws";

// The reason of a balancer gate that is False.
inline constexpr char kBalancerNotReady[] = "LoadBalancerNegNotReady";

}  // namespace spillway::podstate
