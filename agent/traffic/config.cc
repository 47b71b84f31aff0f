#include "agent/traffic/config.h"

#include "agent/config/snapshot.h"

namespace spillway::traffic {
namespace {

const config::Section<DrainConfig> kDrain("drain",
                                          "Taking a pod out of service before it stops, in "
                                          "namespaces labelled spillway.dev/traffic=enabled.");
const config::Section<ReadinessConfig> kReadiness(
    "readiness", "Keeping a new pod unready until its load balancers find it healthy.");

}  // namespace

void DrainConfig::Describe(Fields& fields) {
  fields.Bool("enabled", &enabled,
              "False starts no drain and adds no gate. Drains under way finish.");
  fields.Duration("deleteAfter", &delete_after, "The longest that a drain lasts.",
                  absl::Seconds(1));
  fields.Duration("settle", &settle,
                  "How long a balancer may keep sending to a pod that looks clear.");
  fields.Duration("hold", &hold, "The longest that a DELETE or an Eviction is kept waiting.",
                  absl::ZeroDuration(), absl::Seconds(28));
  fields.Duration("takeoverAfter", &takeover_after,
                  "How late an agent's step may be before the leader takes it.");
  fields.Bool("noDenyAdmission", &no_deny_admission, "Hold every DELETE instead of denying some.");
  fields.Bool("ignoreError", &ignore_error,
              "On an internal error, let the pod go undrained. False denies the request.");
  fields.Strings("keepLabels", &keep_labels,
                 "Label keys that isolation never removes, as other policy engines select on.");
  fields.Strings("denyUsers", &deny_users,
                 "Callers that retry, whose DELETE is denied during a drain. \"*\" is everyone.");
  fields.Strings("drainingTaints", &draining_taints,
                 "Taints that mark a node as being drained. There a DELETE is held, never denied.");
  fields.Require(delete_after > settle, "deleteAfter", "must be longer than settle");
}

void ReadinessConfig::Describe(Fields& fields) {
  fields.Bool("enabled", &enabled,
              "False adds no gate and opens those that are left. Registration and drain go on.");
  fields.Bool(
      "acceptGkeGate", &accept_gke_gate,
      "Also serve cloud.google.com/load-balancer-neg-ready. GKE's own reflector must be off.");
  fields.Bool("dualStack", &dual_stack,
              "Register both of a pod's addresses. Health in either is enough.");
  fields.Duration(
      "timeout", &timeout,
      "Open the gate this long after the containers are ready, unless a balancer objects.");
  fields.Duration("uncheckedAfter", &unchecked_after,
                  "How long to wait for a group that shows no health check.");
  fields.Duration("noGroupAfter", &no_group_after,
                  "How long no group must select a pod before its gate opens.");
  fields.Section("probe",
                 "A TCP connect that must succeed before a gate opens without a balancer's word.",
                 [this](Fields& section) {
                   section.Bool("enabled", &probe, "Whether to probe.");
                   section.Duration("interval", &probe_interval, "Time between probes.",
                                    absl::Milliseconds(50));
                   section.Duration("timeout", &probe_timeout, "The deadline of each connect.",
                                    absl::Milliseconds(10), absl::Seconds(30));
                 });
}

}  // namespace spillway::traffic
