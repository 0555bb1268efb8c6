package mqgate.support;

import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Waits for an event in place of a fixed time. */
public final class Await {
    /** Long enough for a busy machine: it ends a hang and says nothing about speed. */
    public static final Duration DEADLINE = Duration.ofSeconds(90);
    private static final long POLL_MILLIS = 10;

    /** Something that becomes true. */
    @FunctionalInterface
    public interface Condition {
        boolean holds() throws Exception;
    }

    private Await() {
    }

    public static void until(String what, Condition condition) {
        long start = System.nanoTime();
        try {
            while (!condition.holds()) {
                if (System.nanoTime() - start > DEADLINE.toNanos()) {
                    throw new TimeoutException();
                }
                Thread.sleep(POLL_MILLIS);
            }
        } catch (Exception cause) {
            throw new AssertionError("gave up waiting until " + what, cause);
        }
    }

    public static <T> T result(Future<T> task) {
        try {
            return task.get(DEADLINE.toMillis(), TimeUnit.MILLISECONDS);
        } catch (ExecutionException failure) {
            throw new AssertionError("a background task failed: " + failure.getCause(), failure.getCause());
        } catch (InterruptedException | TimeoutException cause) {
            throw new AssertionError("gave up waiting for a background task", cause);
        }
    }
}
