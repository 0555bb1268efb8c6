package mqgate.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import mqgate.support.Await;
import mqgate.support.Threads;

/** One measurement: how many messages passed, in what time, and for how much CPU. The p99 is of round trips only. */
record Window(long messages, double seconds, double serverMicros, double clientMicros, double p99Micros) {
    @FunctionalInterface
    interface Step {
        void run() throws Exception;
    }

    /** Times the work, which gives the number of its messages. */
    static Window of(ProcessHandle server, Callable<Long> work) throws Exception {
        double serverBefore = Usage.cpuMicros(server);
        double clientBefore = Usage.cpuMicros(ProcessHandle.current());
        long start = System.nanoTime();
        long messages = work.call();
        return new Window(messages, (System.nanoTime() - start) / 1e9, Usage.cpuMicros(server) - serverBefore,
                Usage.cpuMicros(ProcessHandle.current()) - clientBefore, Double.NaN);
    }

    /** Repeats each step on a thread of its own for that long, and at least once. */
    static void repeat(double seconds, List<Step> steps) throws Exception {
        long end = System.nanoTime() + (long) (seconds * 1e9);
        List<Future<Void>> threads = new ArrayList<>();
        CountDownLatch firstEnd = new CountDownLatch(1);
        for (Step step : steps) {
            threads.add(Threads.inBackground(() -> {
                try {
                    do {
                        step.run();
                    } while (System.nanoTime() < end);
                    return null;
                } finally {
                    firstEnd.countDown();
                }
            }));
        }
        firstEnd.await(end - System.nanoTime(), TimeUnit.NANOSECONDS);
        threads.forEach(Await::result);
    }

    Window withP99(double micros) {
        return new Window(messages, seconds, serverMicros, clientMicros, micros);
    }

    double rate() {
        return messages / seconds;
    }

    double serverCpu() {
        return serverMicros / messages;
    }

    double clientCpu() {
        return clientMicros / messages;
    }
}
