package waybill.bench;

import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** The work that every peer does. It mirrors the handlers in bench/contestant. */
final class Handler {
  static final Duration RETRY_DELAY = Duration.ofSeconds(1);
  private static final long STEP_MILLIS = 10;
  private static final String FLAKY_BELOW = "029";

  private final Run run;
  private final Store store;
  private final Map<String, Long> lastOffsets = new ConcurrentHashMap<>();

  Handler(Run run, Store store) {
    this.run = run;
    this.store = store;
  }

  /** Handles records in turn, with one ledger read and one journal write. It waits out retries. */
  void handleAll(List<ConsumerRecord<String, byte[]>> records) {
    var messages = records.stream().map(Message::new).toList();
    try {
      var delivered = lookUp(messages);
      for (var message : messages) {
        while (!call(message, delivered)) {
          Thread.sleep(RETRY_DELAY.toMillis());
        }
      }
      store.journal(messages);
    } catch (SQLException | InterruptedException e) {
      Main.die(e);
    }
  }

  /** Makes one try, and journals the message if it succeeds. */
  boolean tryOnce(Message message) {
    var one = List.of(message);
    try {
      if (call(message, lookUp(one))) {
        store.journal(one);
        return true;
      }
    } catch (SQLException | InterruptedException e) {
      Main.die(e);
    }
    return false;
  }

  private Set<String> lookUp(List<Message> messages) throws SQLException {
    return run.hasStep() ? store.deliveredSteps(messages) : Set.of();
  }

  private boolean call(Message message, Set<String> delivered) throws SQLException, InterruptedException {
    var record = message.record;
    var last = lastOffsets.put(record.key(), record.offset());
    if (last != null && last > record.offset()) {
      Main.die(new IllegalStateException("key " + record.key() + " ran out of order"));
    }
    if (!run.hasStep()) {
      return true;
    }
    if (delivered.contains(message.stepKey())) {
      message.observe("SKIPPED", null);
      return true;
    }
    Thread.sleep(STEP_MILLIS);
    boolean fails = run.handler().equals("flaky") && message.id.compareTo(FLAKY_BELOW) < 0 && message.retries < 2;
    var status = fails ? "FAILED" : "DELIVERED";
    var error = fails ? "the target is busy" : null;
    store.recordStep(message, status, error);
    message.observe(status, error);
    if (fails) {
      message.retries++;
    }
    return !fails;
  }
}
