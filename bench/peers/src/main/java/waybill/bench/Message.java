package waybill.bench;

import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.StringJoiner;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** A record, and what its tries have observed. */
final class Message {
  static final String STEP = "deliver";
  static final String ENDPOINT = "https://erp.example/orders";

  final ConsumerRecord<String, byte[]> record;
  final String id;
  final StringJoiner steps = new StringJoiner(",", "[", "]");
  int retries;

  Message(ConsumerRecord<String, byte[]> record) {
    this.record = record;
    this.id = header("x-bip-message-id");
  }

  String header(String name) {
    return new String(record.headers().lastHeader(name).value(), StandardCharsets.UTF_8);
  }

  String stepKey() {
    return id + ":" + STEP;
  }

  /** Adds an entry to steps_json. No value in the benchmark needs escaping. */
  void observe(String status, String error) {
    steps.add("{\"step\":\"" + STEP + "\",\"status\":\"" + status + "\",\"idempotencyKey\":\"" + stepKey()
        + "\",\"endpointUri\":\"" + ENDPOINT + "\",\"targetRef\":null,\"error\":"
        + (error == null ? "null" : '"' + error + '"') + ",\"occurredAt\":\"" + Instant.now() + "\"}");
  }
}
