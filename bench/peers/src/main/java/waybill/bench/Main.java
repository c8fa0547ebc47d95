package waybill.bench;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;

/**
 * Runs one peer again and again in one JVM, so that it stays warm. A line of settings on standard
 * input starts a run, and the next line stops it. Each is answered with a line in the file that
 * the second argument names. Any failure ends the process.
 */
public final class Main {
  private Main() {}

  public static void main(String[] args) {
    var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    try (var answers = new PrintStream(args[1], StandardCharsets.UTF_8)) {
      for (String line; (line = commands.readLine()) != null; ) {
        var run = Run.parse(line);
        try (var store = new Store(run);
            var peer = start(args[0], run, new Handler(run, store))) {
          answers.println("started");
          commands.readLine();
        }
        answers.println("stopped");
      }
    } catch (Exception e) {
      die(e);
    }
    System.exit(0);
  }

  private static AutoCloseable start(String peer, Run run, Handler handler) {
    return switch (peer) {
      case "sequential" -> new Sequential(run, handler);
      case "pc" -> Parallel.perRecord(run, handler);
      case "pc-batch" -> Parallel.batched(run, handler);
      case "spring" -> SpringBatch.start(run, handler);
      default -> throw new IllegalArgumentException("no peer is named " + peer);
    };
  }

  /** Ends the process, so that no framework's retry can hide a fault of the benchmark. */
  static void die(Exception cause) {
    cause.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
