#include "agent/kube/codec.h"

#include <absl/algorithm/container.h>
#include <absl/strings/match.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message.h>
#include <google/protobuf/unknown_field_set.h>
#include <google/protobuf/wire_format_lite.h>

#include <nlohmann/json.hpp>

#include "agent/kube/json.h"

namespace spillway::kube {
namespace {

namespace pb = google::protobuf;

constexpr absl::string_view kMagic("k8s\0", 4);

// They are often half of an object, and nobody here reads them.
void DropManagedFields(pb::Message& object) {
  const pb::FieldDescriptor* field = object.GetDescriptor()->FindFieldByName("metadata");
  if (field == nullptr) return;
  pb::Message* metadata = object.GetReflection()->MutableMessage(&object, field);
  const pb::FieldDescriptor* managed = field->message_type()->FindFieldByName("managedFields");
  const pb::Reflection& reflection = *metadata->GetReflection();
  // Clearing would keep their memory.
  while (reflection.FieldSize(*metadata, managed) > 0) {
    delete reflection.ReleaseLast(metadata, managed);
  }
}

void Fill(const Json& json, pb::Message& message);

// Stores one value in a singular field, or appends it to a repeated one.
void Store(const Json& value, const pb::FieldDescriptor* field, pb::Message& message) {
  const pb::Reflection& to = *message.GetReflection();
  const auto type = field->cpp_type();
  const bool many = field->is_repeated();
  if (type == pb::FieldDescriptor::CPPTYPE_MESSAGE) {
    Fill(value, many ? *to.AddMessage(&message, field) : *to.MutableMessage(&message, field));
  } else if (type == pb::FieldDescriptor::CPPTYPE_STRING && value.is_string()) {
    many ? to.AddString(&message, field, value) : to.SetString(&message, field, value);
  } else if (type == pb::FieldDescriptor::CPPTYPE_BOOL && value.is_boolean() && !many) {
    to.SetBool(&message, field, value);
  } else if (type == pb::FieldDescriptor::CPPTYPE_INT32 && value.is_number_integer() && !many) {
    to.SetInt32(&message, field, value);
  } else if (type == pb::FieldDescriptor::CPPTYPE_INT64 && value.is_number_integer() && !many) {
    to.SetInt64(&message, field, value);
  }
}

// Times and quantities are messages on the wire, but scalars in JSON.
Json Expand(const Json& scalar, const std::string& type) {
  if (type == "Quantity") return {{"string", scalar.is_string() ? scalar : Json(Dump(scalar))}};
  const auto time = type == "Time" && scalar.is_string() ? ParseTimestamp(scalar) : std::nullopt;
  return time ? Json{{"seconds", absl::ToUnixSeconds(*time)}} : Json::object();
}

void Fill(const Json& json, pb::Message& message) {
  if (!json.is_object()) return Fill(Expand(json, message.GetDescriptor()->name()), message);
  for (const auto& [key, value] : json.items()) {
    const pb::FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(key);
    if (field == nullptr || value.is_null() || key == "managedFields") continue;
    if (!field->is_repeated()) {
      Store(value, field, message);
    } else if (field->is_map() && value.is_object()) {
      for (const auto& [name, entry] : value.items()) {
        Store({{"key", name}, {"value", entry}}, field, message);
      }
    } else if (!field->is_map() && value.is_array()) {
      for (const Json& item : value) Store(item, field, message);
    }
  }
}

}  // namespace

WireFields::WireFields(absl::string_view bytes) {
  using Wire = pb::internal::WireFormatLite;
  pb::io::CodedInputStream in(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                              static_cast<int>(bytes.size()));
  while (const std::uint32_t tag = in.ReadTag()) {
    Field field{Wire::GetTagFieldNumber(tag), 0, {}};
    if (Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED) {
      int size = 0;
      if (!in.ReadVarintSizeAsInt(&size)) return;
      field.bytes = bytes.substr(in.CurrentPosition(), size);
      if (!in.Skip(size)) return;
    } else if (Wire::GetTagWireType(tag) == Wire::WIRETYPE_VARINT) {
      if (!in.ReadVarint64(&field.integer)) return;
    } else if (!Wire::SkipField(&in, tag)) {
      return;
    }
    fields_.push_back(field);
  }
  valid_ = in.ConsumedEntireMessage();
}

absl::string_view WireFields::Bytes(int number) const {
  const auto found = absl::c_find_if(fields_, [&](const Field& f) { return f.number == number; });
  return found == fields_.end() ? absl::string_view() : found->bytes;
}

std::vector<absl::string_view> WireFields::Repeated(int number) const {
  std::vector<absl::string_view> values;
  for (const Field& field : fields_) {
    if (field.number == number) values.push_back(field.bytes);
  }
  return values;
}

std::int64_t WireFields::Integer(int number) const {
  const auto found = absl::c_find_if(fields_, [&](const Field& f) { return f.number == number; });
  return found == fields_.end() ? 0 : static_cast<std::int64_t>(found->integer);
}

std::optional<absl::string_view> Unwrap(absl::string_view body) {
  if (!absl::StartsWith(body, kMagic)) return std::nullopt;
  const WireFields envelope(body.substr(kMagic.size()));
  if (!envelope.valid()) return std::nullopt;
  return envelope.Bytes(2);
}

absl::Status DecodeBare(absl::string_view bytes, pb::Message& object) {
  if (!object.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return absl::DataLossError("the API server sent a malformed " + object.GetDescriptor()->name());
  }
  DropManagedFields(object);
  return absl::OkStatus();
}

absl::Status DecodeObject(absl::string_view body, pb::Message& object) {
  const std::optional<absl::string_view> bytes = Unwrap(body);
  if (!bytes) return absl::DataLossError("the API server's reply is not protobuf");
  return DecodeBare(*bytes, object);
}

void DecodeJson(const Json& json, pb::Message& object) { Fill(json, object); }

std::optional<std::string> StatusAsJson(absl::string_view body) {
  const std::optional<absl::string_view> bytes = Unwrap(body);
  if (!bytes) return std::nullopt;
  // The numbers are those of meta/v1 Status, StatusDetails and StatusCause.
  const WireFields status(*bytes);
  const WireFields details(status.Bytes(5));
  Json causes = Json::array();
  for (const absl::string_view cause : details.Repeated(4)) {
    causes.push_back({{"reason", WireFields(cause).Text(1)}});
  }
  return Dump({{"message", status.Text(3)},
               {"reason", status.Text(4)},
               {"code", status.Integer(6)},
               {"details",
                {{"name", details.Text(1)},
                 {"causes", causes},
                 {"retryAfterSeconds", details.Integer(5)}}}});
}

}  // namespace spillway::kube
