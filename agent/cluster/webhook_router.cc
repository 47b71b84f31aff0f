#include "agent/cluster/webhook_router.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/time/clock.h>
#include <openssl/crypto.h>

#include <nlohmann/json.hpp>
#include <set>

#include "agent/kube/codec.h"
#include "agent/kube/json_shape.h"
#include "sdk/loop.h"

namespace spillway::cluster {
namespace {

using kube::Json;

constexpr char kApiVersion[] = "admission.k8s.io/v1";
// Three bytes of text can take this many once parsed.
constexpr size_t kBytesAValue = 100;
constexpr size_t kMaxReviewValues = 500'000;
constexpr Metric kReviews = {"spillway_webhook_reviews_total",
                             "Admission reviews, by webhook and outcome."};
constexpr Metric kLatency = {"spillway_webhook_review_seconds",
                             "Time to answer an admission review, holds included."};

std::string Review(const std::string& uid, const module::AdmissionAnswer& answer) {
  Json response = {{"uid", uid}, {"allowed", answer.code == 0}};
  if (!answer.warnings.empty()) response["warnings"] = answer.warnings;
  if (answer.code != 0) {
    Json& status = response["status"];
    status = {{"code", answer.code}, {"message", answer.message}, {"reason", answer.reason}};
    if (!answer.cause.empty()) {
      status["details"]["causes"].push_back(
          {{"reason", answer.cause}, {"message", answer.message}});
    }
  } else if (!answer.json_patch.empty()) {
    response["patchType"] = "JSONPatch";
    response["patch"] = absl::Base64Escape(answer.json_patch);
  }
  return kube::Dump(
      {{"apiVersion", kApiVersion}, {"kind", "AdmissionReview"}, {"response", response}});
}

const char* Outcome(const module::AdmissionAnswer& answer) {
  if (answer.code != 0) return "denied";
  return answer.json_patch.empty() ? "allowed" : "patched";
}

}  // namespace

void WebhookRouter::Add(const std::string& key, module::Webhook webhook) {
  const absl::MutexLock lock(&mutex_);
  webhooks_[key] = std::move(webhook);
}

void WebhookRouter::SetToken(std::string token) {
  const absl::MutexLock lock(&mutex_);
  token_ = std::move(token);
}

std::pair<std::string, module::Webhook> WebhookRouter::Find(const std::string& path) {
  const absl::MutexLock lock(&mutex_);
  for (const auto& [key, webhook] : webhooks_) {
    if (!key.starts_with('/') && token_.empty()) continue;
    const std::string own = key.starts_with('/') ? key : SecretPath(token_, key);
    if (own.size() == path.size() && CRYPTO_memcmp(own.data(), path.data(), own.size()) == 0)
      return {key, webhook};
  }
  return {};
}

bool WebhookRouter::Open(size_t bytes) {
  const absl::MutexLock lock(&mutex_);
  if (open_bytes_ + bytes > max_open_bytes_) return false;
  open_bytes_ += bytes;
  return true;
}

void WebhookRouter::Handle(const HttpRequest& request, const HttpServer::Reply& reply) {
  const absl::Time began = SteadyNow();
  const auto [key, webhook] = Find(request.path);
  if (!webhook) return reply({404, "no webhook has this path\n"});
  if (request.method != "POST") return reply({405, "POST an AdmissionReview\n"});
  const auto refuse = [&, name = key](const std::string& why) {
    metrics_.Count(kReviews, {{"webhook", name}, {"outcome", "malformed"}});
    reply({400, why});
  };
  const size_t values = kube::MeasureJson(request.body).values;
  if (values > kMaxReviewValues) {
    return refuse(absl::StrCat("an AdmissionReview may hold ", kMaxReviewValues, " values\n"));
  }
  const auto review = std::make_shared<const Json>(kube::ParseJson(request.body));
  const Json& json = kube::At(*review, "request");
  const std::string uid = kube::Text(json, "uid");
  if (kube::Text(*review, "apiVersion") != kApiVersion || uid.empty()) {
    return refuse("the body is not an admission.k8s.io/v1 AdmissionReview with a request.uid\n");
  }
  const size_t bytes = request.body.size() + values * kBytesAValue;
  if (!Open(bytes)) {
    metrics_.Count(kReviews, {{"webhook", key}, {"outcome", "overloaded"}});
    return reply({503, "too many reviews await an answer; try again\n"});
  }
  webhook(
      {.operation = kube::Text(json, "operation"),
       .ns = kube::Text(json, "namespace"),
       .name = kube::Text(json, "name"),
       .user = kube::Text(json, "userInfo.username"),
       .dry_run = kube::Flag(json, "dryRun"),
       .json = {review, &json}},
      [this, reply, uid, began, bytes, name = key](const module::AdmissionAnswer& answer) {
        reply({.body = Review(uid, answer), .content_type = kube::kJson, .close = closing_});
        metrics_.Count(kReviews, {{"webhook", name}, {"outcome", Outcome(answer)}});
        metrics_.Observe(kLatency, {{"webhook", name}}, absl::ToDoubleSeconds(SteadyNow() - began));
        const absl::MutexLock lock(&mutex_);
        open_bytes_ -= bytes;
        last_answer_ = SteadyNow();
      });
}

void WebhookRouter::AwaitQuiet(absl::Duration quiet, absl::Duration limit) {
  closing_ = true;
  const absl::Time began = SteadyNow();
  while (SteadyNow() < began + limit) {
    absl::SleepFor(absl::Milliseconds(20));
    const absl::MutexLock lock(&mutex_);
    if (open_bytes_ == 0 && SteadyNow() >= std::max(began, last_answer_) + quiet) return;
  }
}

module::Webhook GateInjector(std::vector<const module::ClusterHalf*> halves) {
  return [halves = std::move(halves)](const module::Admission& admission,
                                      const module::Answer& answer) {
    Pod pod;
    kube::DecodeJson(kube::At(*admission.json, "object"), pod);
    pod.mutable_metadata()->set_namespace_(admission.ns);
    // A mirror pod only reports on a static one, whose readiness no gate can hold.
    if (FindAnnotation(pod, "kubernetes.io/config.mirror")) return answer({});
    std::set<std::string> present;
    for (const auto& gate : pod.spec().readinessgates()) present.insert(gate.conditiontype());
    Json patch = Json::array();
    for (const module::ClusterHalf* half : halves) {
      for (const std::string& gate : half->Gates(pod)) {
        if (present.empty()) {
          patch.push_back(
              {{"op", "add"}, {"path", "/spec/readinessGates"}, {"value", Json::array()}});
        }
        if (!present.insert(gate).second) continue;
        patch.push_back({{"op", "add"},
                         {"path", "/spec/readinessGates/-"},
                         {"value", {{"conditionType", gate}}}});
      }
    }
    answer({.json_patch = patch.empty() ? "" : kube::Dump(patch)});
  };
}

}  // namespace spillway::cluster
