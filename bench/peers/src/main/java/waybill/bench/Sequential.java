package waybill.bench;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * Stands in for the Camel adapter, with its write pattern: one record at a time, and a transaction
 * and an offset commit for each.
 */
final class Sequential implements AutoCloseable {
  private final Thread thread;
  private volatile boolean stopping;

  Sequential(Run run, Handler handler) {
    thread = new Thread(() -> consume(run, handler));
    thread.start();
  }

  private void consume(Run run, Handler handler) {
    try (var consumer = new KafkaConsumer<String, byte[]>(run.consumerConfig())) {
      consumer.subscribe(List.of(run.topic()));
      while (!stopping) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          if (stopping) {
            return;
          }
          handler.handleAll(List.of(record));
          consumer.commitSync(Map.of(
              new TopicPartition(record.topic(), record.partition()), new OffsetAndMetadata(record.offset() + 1)));
        }
      }
    } catch (RuntimeException e) {
      Main.die(e);
    }
  }

  @Override
  public void close() throws InterruptedException {
    stopping = true;
    thread.join();
  }
}
