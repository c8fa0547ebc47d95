"""A producer and a consumer that use Confluent's serializers, and no broker.

usage: peer.py write|read REGISTRY_URL

`write` registers its schemas and prints its records. `read` takes records on its standard input,
and fails unless each is the value that `write` sends to that topic. The standard input also has the
descriptor of shop.proto.
"""

import base64
import datetime
import decimal
import json
import sys
import uuid

from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2
from google.type import date_pb2

PLACED = datetime.datetime(2026, 3, 1, 10, 0, 0, 1000, tzinfo=datetime.timezone.utc)
BEYOND_A_DOUBLE = 2**53 + 1

PAYMENT = """
name: "payment.proto" package: "pay" syntax: "proto3"
dependency: ["shop.proto", "confluent/type/decimal.proto", "google/type/date.proto"]
message_type {
  name: "Payment"
  field { name: "line" number: 1 type: TYPE_MESSAGE type_name: ".shop.Order.Line" }
  field { name: "amount" number: 2 type: TYPE_MESSAGE type_name: ".confluent.type.Decimal" }
  field { name: "due" number: 3 type: TYPE_MESSAGE type_name: ".google.type.Date" }
}
"""


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def avro_case(client):
    client.register_schema("avro-line", Schema(json.dumps(record("shop.Line", sku="string", count="int")), "AVRO"))
    order = record(
        "shop.Order",
        order_id="long",
        total=logical("bytes", "decimal", precision=24, scale=2),
        placed=logical("long", "timestamp-micros"),
        due=logical("int", "date"),
        opens=logical("int", "time-millis"),
        ref=logical("string", "uuid"),
        note=["null", "string"],
        state={"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
        lines={"type": "array", "items": "shop.Line"},
        labels={"type": "map", "values": "bytes"},
    )
    schema = Schema(json.dumps(order), "AVRO", [SchemaReference("shop.Line", "avro-line", 1)])
    value = {
        "order_id": BEYOND_A_DOUBLE,
        "total": decimal.Decimal("-12345678901234567890.50"),
        "placed": PLACED,
        "due": datetime.date(1969, 12, 31),
        "opens": datetime.time(8, 30),
        "ref": uuid.UUID("7d444840-9dc0-11d1-b245-5ffdce74fad2"),
        "note": "blåbær",
        "state": "PAID",
        "lines": [{"sku": "a", "count": 2}],
        "labels": {"k": b"\x00\xff"},
    }
    return value, lambda client, conf: AvroSerializer(client, schema, conf=conf), AvroDeserializer(client)


def json_case(client):
    line = {"type": "object", "properties": {"sku": {"type": "string"}}, "additionalProperties": False}
    client.register_schema("json-line", Schema(json.dumps(line), "JSON"))
    order = {
        "title": "shop.Order",
        "type": "object",
        "properties": {"order_id": {"type": "integer"}, "lines": {"type": "array", "items": {"$ref": "line.json"}}},
    }
    schema = Schema(json.dumps(order), "JSON", [SchemaReference("line.json", "json-line", 1)])
    value = {"order_id": BEYOND_A_DOUBLE, "lines": [{"sku": "blåbær"}]}
    return value, lambda client, conf: JSONSerializer(schema, client, conf=conf), JSONDeserializer(None, schema_registry_client=client)


def protobuf_cases(client, shop):
    pool = descriptor_pool.Default()
    pool.AddSerializedFile(shop)
    pool.AddSerializedFile(text_format.Parse(PAYMENT, descriptor_pb2.FileDescriptorProto()).SerializeToString())

    def case(name, **fields):
        message = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        return message(**fields), lambda client, conf: ProtobufSerializer(message, client, conf), ProtobufDeserializer(message, {}, client)

    placed = timestamp_pb2.Timestamp()
    placed.FromDatetime(PLACED)
    return {
        "protobuf": case("shop.Order", order_id=BEYOND_A_DOUBLE, lines=[{"sku": "a"}], placed=placed, state="PAID"),
        "nested": case("shop.Refund.Reason", text="late"),
        "imports": case(
            "pay.Payment",
            line={"sku": "a"},
            amount=decimal_pb2.Decimal(value=(-1250).to_bytes(2, "big", signed=True), precision=4, scale=2),
            due=date_pb2.Date(year=2026, month=3, day=31),
        ),
    }


def text(data):
    return base64.b64encode(data).decode()


def write(cases, url):
    # The fake registry gives a schema's GUID when it is looked up, and not when it is registered.
    in_header = {"schema.id.serializer": header_schema_id_serializer, "auto.register.schemas": False}
    for topic, (value, serializer, _) in cases.items():
        for field in (MessageField.VALUE, MessageField.KEY):
            for conf in ({}, in_header):
                headers = []
                client = SchemaRegistryClient({"url": url})
                data = serializer(client, conf)(value, SerializationContext(topic, field, headers))
                yield {
                    "Topic": topic,
                    "IsKey": field == MessageField.KEY,
                    "Bytes": text(data),
                    "Headers": [{"Key": name, "Value": text(content)} for name, content in headers],
                }


def read(cases, records):
    for sent in records:
        value, _, deserializer = cases[sent["Topic"]]
        headers = [(header["Key"], base64.b64decode(header["Value"])) for header in sent["Headers"] or []]
        context = SerializationContext(sent["Topic"], MessageField.KEY if sent["IsKey"] else MessageField.VALUE, headers)
        got = deserializer(base64.b64decode(sent["Bytes"]), context)
        if got != value:
            sys.exit(f"{sent}: read {got!r}, and not {value!r}")
        yield sent


def main():
    action, url = sys.argv[1:]
    given = json.load(sys.stdin)
    client = SchemaRegistryClient({"url": url})
    cases = {"avro": avro_case(client), "json": json_case(client), **protobuf_cases(client, base64.b64decode(given["Shop"]))}
    json.dump(list(write(cases, url) if action == "write" else read(cases, given["Records"])), sys.stdout)


main()
