package mqgate.support;

import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/** Threads that do not keep the JVM alive. */
public final class Threads {
    private Threads() {
    }

    /** Runs the task on a thread of its own. {@link Await#result} collects it. */
    public static <T> Future<T> inBackground(Callable<T> task) {
        FutureTask<T> future = new FutureTask<>(task);
        daemon(future).start();
        return future;
    }

    static Thread daemon(Runnable task) {
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        return thread;
    }
}
