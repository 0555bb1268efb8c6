package mqgate.support;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.Reader;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

/** A process that cannot outlive this JVM, with its standard output and error kept as one log. */
public final class Child {
    private static final List<Child> RECENT = new CopyOnWriteArrayList<>();
    /** The kernel sends the death signal when the starting thread ends, so one lasting thread starts them all. */
    private static final Executor STARTER = Executors.newSingleThreadExecutor(Threads::daemon);

    private final String name;
    private final Process process;
    private final StringBuffer log = new StringBuffer();
    private final Thread reader;

    private Child(String name, Process process) {
        this.name = name;
        this.process = process;
        reader = Threads.daemon(this::collect);
        reader.start();
    }

    /** Starts the command without the caller's settings for mqgate and RabbitMQ. */
    public static Child start(String name, Path directory, Map<String, String> environment, List<String> command) {
        List<String> tied = new ArrayList<>(List.of("setpriv", "--pdeathsig", "KILL"));
        tied.addAll(command);
        ProcessBuilder builder = new ProcessBuilder(tied).directory(directory.toFile()).redirectErrorStream(true);
        builder.environment().keySet().removeIf(key -> key.matches("MQGATE_(?!LOG$).*|MQ_.*|RABBITMQ_.*"));
        builder.environment().putAll(environment);
        Child child = new Child(name, CompletableFuture.supplyAsync(() -> launch(builder), STARTER).join());
        RECENT.add(child);
        return child;
    }

    /** Runs the command to its end, which must be a success, and returns what it printed. */
    public static String run(Path directory, List<String> command) {
        return run(directory, Map.of(), command);
    }

    static String run(Path directory, Map<String, String> environment, List<String> command) {
        Child child = start(command.get(0), directory, environment, command);
        int status = child.awaitExit();
        if (status != 0) {
            throw new AssertionError(command + " ended with status " + status + ":\n" + child.log());
        }
        return child.log();
    }

    private static Process launch(ProcessBuilder builder) {
        try {
            return builder.start();
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
    }

    private void collect() {
        char[] buffer = new char[8192];
        try (Reader output = process.inputReader(UTF_8)) {
            for (int count = output.read(buffer); count >= 0; count = output.read(buffer)) {
                log.append(buffer, 0, count);
            }
        } catch (IOException cause) {
            log.append("\n(the rest is unreadable: ").append(cause).append(")\n");
        }
    }

    public String log() {
        return log.toString();
    }

    public ProcessHandle handle() {
        return process.toHandle();
    }

    /** Waits for the condition, but fails at once if the process ends first. */
    public void awaitReady(Await.Condition ready) {
        Await.until(name + " is ready", () -> {
            if (!process.isAlive()) {
                throw new AssertionError(name + " ended with status " + awaitExit() + ":\n" + log());
            }
            return ready.holds();
        });
    }

    /** Returns the exit status once the log is complete. */
    public int awaitExit() {
        Await.until(name + " has ended", () -> !process.isAlive() && !reader.isAlive());
        return process.exitValue();
    }

    /** Sends the signal of that name, such as STOP, and returns at once. */
    public void signal(String signal) {
        run(Path.of("/"), List.of("sh", "-c", "kill -" + signal + " " + process.pid()));
    }

    /** Sends SIGTERM and returns the exit status. */
    public int terminate() {
        handle().destroy();
        return awaitExit();
    }

    /** Sends SIGKILL and waits for the end. */
    public void kill() {
        handle().destroyForcibly();
        awaitExit();
    }

    static void forgetEnded() {
        RECENT.removeIf(child -> !child.process.isAlive());
    }

    static void printRecentLogs(int linesMax) {
        for (Child child : RECENT) {
            List<String> lines = child.log().lines().toList();
            System.err.println("---- " + child.name + ", process " + child.process.pid());
            lines.stream().skip(Math.max(0, lines.size() - linesMax)).forEach(System.err::println);
        }
    }
}
