#include "sdk/pod_json.h"

#include <absl/strings/str_cat.h>

#include <nlohmann/json.hpp>
#include <span>

#include "sdk/status_macros.h"

namespace spillway {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using nlohmann::json;
using Quantity = ::k8s::io::apimachinery::pkg::api::resource::Quantity;

absl::Status Wrong(const std::string& path, absl::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat(path, ": ", why));
}

absl::Status ReadMessage(const json& value, const std::string& path, Message& message);

// Stores one value: the field's only one, or its next.
absl::Status ReadValue(const json& value, const std::string& path, const FieldDescriptor* field,
                       Message& message) {
  const auto* reflection = message.GetReflection();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return ReadMessage(value, path,
                         field->is_repeated() ? *reflection->AddMessage(&message, field)
                                              : *reflection->MutableMessage(&message, field));
    case FieldDescriptor::CPPTYPE_STRING: {
      if (value.is_structured()) return Wrong(path, "must be text");
      const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
      field->is_repeated() ? reflection->AddString(&message, field, text)
                           : reflection->SetString(&message, field, text);
      return absl::OkStatus();
    }
    case FieldDescriptor::CPPTYPE_BOOL:
      if (!value.is_boolean()) return Wrong(path, "must be true or false");
      reflection->SetBool(&message, field, value.get<bool>());
      return absl::OkStatus();
    case FieldDescriptor::CPPTYPE_INT32:
      if (!value.is_number_integer() || value != value.get<int32_t>()) {
        return Wrong(path, "must be a whole number of 32 bits, without quotes");
      }
      reflection->SetInt32(&message, field, value.get<int32_t>());
      return absl::OkStatus();
    case FieldDescriptor::CPPTYPE_INT64:
      if (!value.is_number_integer()) return Wrong(path, "must be a whole number, without quotes");
      reflection->SetInt64(&message, field, value.get<int64_t>());
      return absl::OkStatus();
    default:
      return absl::OkStatus();
  }
}

absl::Status ReadField(const json& value, const std::string& path, const FieldDescriptor* field,
                       Message& message) {
  if (!field->is_repeated()) return ReadValue(value, path, field, message);
  if (field->is_map() ? !value.is_object() : !value.is_array()) {
    return Wrong(path, field->is_map() ? "must be a map" : "must be a list");
  }
  for (const auto& item : value.items()) {
    const std::string item_path = absl::StrCat(path, "[", item.key(), "]");
    if (!field->is_map()) {
      SPILLWAY_RETURN_IF_ERROR(ReadValue(item.value(), item_path, field, message));
      continue;
    }
    Message& entry = *message.GetReflection()->AddMessage(&message, field);
    entry.GetReflection()->SetString(&entry, field->message_type()->map_key(), item.key());
    static const json kEmpty = "";
    SPILLWAY_RETURN_IF_ERROR(ReadValue(item.value().is_null() ? kEmpty : item.value(), item_path,
                                       field->message_type()->map_value(), entry));
  }
  return absl::OkStatus();
}

absl::Status ReadMessage(const json& value, const std::string& path, Message& message) {
  if (auto* quantity = dynamic_cast<Quantity*>(&message)) {
    if (value.is_structured()) return Wrong(path, "must be a quantity, such as 300Mi");
    quantity->set_string(value.is_string() ? value.get<std::string>() : value.dump());
    const absl::Status parsed = ParseQuantity(quantity->string()).status();
    return parsed.ok() ? parsed : Wrong(path, parsed.message());
  }
  if (auto* stamp = dynamic_cast<metav1::Time*>(&message)) {
    absl::Time time;
    if (!value.is_string() ||
        !absl::ParseTime(absl::RFC3339_full, value.get<std::string>(), &time, nullptr)) {
      return Wrong(path, "must be a time, such as 2026-01-05T10:00:00Z");
    }
    stamp->set_seconds(absl::ToUnixSeconds(time));
    return absl::OkStatus();
  }
  if (!value.is_object()) return Wrong(path, "must be a map");
  for (const auto& item : value.items()) {
    const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(item.key());
    if (!field || item.value().is_null()) continue;
    SPILLWAY_RETURN_IF_ERROR(ReadField(
        item.value(), absl::StrCat(path, path.empty() ? "" : ".", item.key()), field, message));
  }
  return absl::OkStatus();
}

json WriteMessage(const Message& message);

// `index` is -1 for a field that is not repeated.
json WriteValue(const Message& message, const FieldDescriptor* field, int index) {
  const auto* reflection = message.GetReflection();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return WriteMessage(index < 0 ? reflection->GetMessage(message, field)
                                    : reflection->GetRepeatedMessage(message, field, index));
    case FieldDescriptor::CPPTYPE_STRING:
      return index < 0 ? reflection->GetString(message, field)
                       : reflection->GetRepeatedString(message, field, index);
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection->GetBool(message, field);
    case FieldDescriptor::CPPTYPE_INT32:
      return reflection->GetInt32(message, field);
    case FieldDescriptor::CPPTYPE_INT64:
      return reflection->GetInt64(message, field);
    default:
      return nullptr;
  }
}

json WriteMessage(const Message& message) {
  if (const auto* quantity = dynamic_cast<const Quantity*>(&message)) return quantity->string();
  if (const auto* stamp = dynamic_cast<const metav1::Time*>(&message)) {
    return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", ToTime(*stamp), absl::UTCTimeZone());
  }
  json object = json::object();
  const auto* reflection = message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    json& value = object[field->name()];
    if (!field->is_repeated()) {
      value = WriteValue(message, field, -1);
      continue;
    }
    for (int i = 0; i < reflection->FieldSize(message, field); ++i) {
      json item = WriteValue(message, field, i);
      if (field->is_map()) {
        value[item.value("key", "")] = item.value("value", json(""));
      } else {
        value.push_back(std::move(item));
      }
    }
  }
  return object;
}

}  // namespace

absl::StatusOr<std::vector<Pod>> PodsFromJson(const json& document) {
  if (!document.is_object()) return absl::InvalidArgumentError("must be a Pod or a List of them");
  const bool list = document.contains("items");
  // Nothing here copies or prints a list or a map: that recurses, and `document` may be deep.
  std::span<const json> items(&document, 1);
  if (list) {
    const json& listed = document["items"];
    if (listed.is_null()) return std::vector<Pod>();
    if (!listed.is_array()) return Wrong("items", "must be a list");
    items = listed.get_ref<const json::array_t&>();
  }
  std::vector<Pod> pods;
  for (const json& item : items) {
    const std::string path = list ? absl::StrCat("items[", pods.size(), "]") : "";
    if (item.contains("kind") && item["kind"] != "Pod") {
      return Wrong(list ? path + ".kind" : "kind", "must be Pod");
    }
    SPILLWAY_RETURN_IF_ERROR(ReadMessage(item, path, pods.emplace_back()));
  }
  return pods;
}

json PodToJson(const Pod& pod) {
  json object = WriteMessage(pod);
  object["apiVersion"] = "v1";
  object["kind"] = "Pod";
  return object;
}

}  // namespace spillway
