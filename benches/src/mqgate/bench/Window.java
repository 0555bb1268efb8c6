package mqgate.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletionService;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import mqgate.support.Await;

/** One measurement: how many messages passed, in what time, and for how much CPU. The p99 is of round trips only. */
record Window(long messages, double seconds, double serverMicros, double clientMicros, double p99Micros) {
    @FunctionalInterface
    interface Step {
        void run() throws Exception;
    }

    @FunctionalInterface
    interface Trial<S, R> {
        R run(S subject, double seconds) throws Exception;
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

    /** Repeats each step on a thread of its own for that long, and at least once. Gives the number of steps. */
    static long repeat(double seconds, List<Step> steps) throws Exception {
        long end = System.nanoTime() + (long) (seconds * 1e9);
        ExecutorService threads = Executors.newCachedThreadPool();
        CompletionService<Long> ended = new ExecutorCompletionService<>(threads);
        steps.forEach(step -> ended.submit(() -> {
            long count = 0;
            do {
                step.run();
                count++;
            } while (System.nanoTime() < end);
            return count;
        }));
        threads.shutdown();
        long total = 0;
        // In the order of their ends, so that a failure shows at once.
        for (int left = steps.size(); left > 0; left--) {
            Future<Long> next = ended.poll(end + Await.DEADLINE.toNanos() - System.nanoTime(), TimeUnit.NANOSECONDS);
            if (next == null) {
                throw new AssertionError("a client is stuck");
            }
            total += Await.result(next);
        }
        return total;
    }

    /** Warms up each subject, and then measures them in turn, so that the machine's noise falls on all alike. */
    static <S, R> List<List<R>> inTurn(Options options, List<S> subjects, Trial<S, R> trial) throws Exception {
        List<List<R>> results = new ArrayList<>();
        for (S subject : subjects) {
            trial.run(subject, options.warmUp());
            results.add(new ArrayList<>());
        }
        for (int round = 0; round < options.rounds(); round++) {
            for (int index = 0; index < subjects.size(); index++) {
                results.get(index).add(trial.run(subjects.get(index), options.seconds()));
            }
        }
        return results;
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
