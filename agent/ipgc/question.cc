#include "agent/ipgc/question.h"

#include <absl/algorithm/container.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "agent/kube/json.h"

namespace spillway::ipgc {
namespace {

using nlohmann::json;

constexpr std::array<absl::string_view, 3> kStateNames = {"Unknown", "InUse", "Gone"};

std::optional<Question> ReadQuestion(const json& item) {
  Question question{.id = kube::Text(item, "id"), .pod_uid = kube::Text(item, "podUID")};
  if (question.id.empty() || question.pod_uid.empty()) return std::nullopt;
  for (const json& text : kube::Items(item, "addresses")) {
    const std::optional<Address> address =
        text.is_string() ? Address::Parse(text.get<std::string>()) : std::nullopt;
    if (!address.has_value()) return std::nullopt;
    question.addresses.push_back(*address);
  }
  return question;
}

}  // namespace

std::vector<Question> ReadQuestions(const json& spillway_node) {
  std::vector<Question> questions;
  for (const json& item : kube::Items(spillway_node, "spec.ipgc.questions")) {
    if (questions.size() == kMaxQuestions) break;
    if (auto question = ReadQuestion(item)) questions.push_back(*std::move(question));
  }
  return questions;
}

std::vector<Answer> ReadAnswers(const json& spillway_node) {
  std::vector<Answer> answers;
  for (const json& item : kube::Items(spillway_node, "status.ipgc.answers")) {
    const auto* const state = absl::c_find(kStateNames, kube::Text(item, "state"));
    if (state == kStateNames.end()) continue;
    answers.push_back({.id = kube::Text(item, "id"),
                       .state = static_cast<Answer::State>(state - kStateNames.begin()),
                       .detail = ClipDetail(kube::Text(item, "detail"))});
  }
  return answers;
}

json QuestionsPatch(const std::vector<Question>& questions) {
  json list;  // null removes the key
  for (const Question& question : questions) {
    json addresses = json::array();
    for (const Address& address : question.addresses) addresses.push_back(address.ToString());
    list.push_back({{"id", question.id}, {"podUID", question.pod_uid}, {"addresses", addresses}});
  }
  return {{"spec", {{"ipgc", {{"questions", list}}}}}};
}

json AnswersPatch(const std::vector<Answer>& answers) {
  json list;
  for (const Answer& answer : answers) {
    list.push_back({{"id", answer.id},
                    {"state", std::string(kStateNames.at(static_cast<size_t>(answer.state)))},
                    {"detail", answer.detail}});
  }
  return {{"status", {{"ipgc", {{"answers", list}}}}}};
}

std::string ClipDetail(std::string text) {
  text.resize(std::min(text.size(), kMaxDetailBytes));
  absl::c_replace_if(
      text, [](char c) { return !absl::ascii_isprint(c); }, '?');
  return text;
}

}  // namespace spillway::ipgc
